// The families `tcp` and `udp` of system.c, which includes this file after its headers and checks.

static int bound(int type, struct sockaddr_in* name) {
    const int descriptor = socket(AF_INET, type, 0);
    socklen_t size = sizeof *name;
    *name = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(descriptor, (void*)name, size) == 0 && getsockname(descriptor, (void*)name, &size) == 0);
    return descriptor;
}

static int events_of(int descriptor, int wanted, int patience) {
    struct pollfd one = {descriptor, wanted};
    poll(&one, 1, patience);
    return one.revents;
}

static int option(int descriptor, int level, int name) {
    int value = -1;
    getsockopt(descriptor, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void tcp(void) {
    static char bytes[1 << 16];
    struct sockaddr_in name, caller;
    const int listener = bound(SOCK_STREAM, &name);
    int near = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    FAILS(recv(near, bytes, 1, 0), ENOTCONN);
    FAILS(bind(near, (void*)&name, sizeof name), EADDRINUSE);
    FAILS(connect(near, (void*)&name, sizeof name), EINPROGRESS);
    CHECK((events_of(near, POLLOUT, -1) & POLLHUP) && option(near, SOL_SOCKET, SO_ERROR) == ECONNREFUSED);
    near = socket(AF_INET, SOCK_STREAM, 0);
    FAILS(connect(near, (void*)&name, sizeof name), ECONNREFUSED);
    CHECK(listen(listener, 4) == 0 && events_of(listener, POLLIN | POLLOUT, 0) == 0);
    CHECK(connect(near, (void*)&name, sizeof name) == 0);
    FAILS(connect(near, (void*)&name, sizeof name), EISCONN);
    int far = accept(listener, (void*)&caller, &(socklen_t){sizeof caller});
    CHECK(caller.sin_addr.s_addr == htonl(INADDR_LOOPBACK) && events_of(listener, POLLIN, 0) == 0);
    CHECK(setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &(int){1}, 4) == 0 && option(near, IPPROTO_TCP, TCP_NODELAY) == 1);

    const struct timeval patience = unit_as_timeval();
    setsockopt(far, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    WAITS(read(far, bytes, 1) == -1 && errno == EAGAIN);
    setsockopt(far, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){}, sizeof patience);
    const int set = epoll_create1(0);
    struct epoll_event event = {EPOLLIN | EPOLLET};
    epoll_ctl(set, EPOLL_CTL_ADD, far, &event);
    CHECK(write(near, "ab", 2) == 2 && epoll_wait(set, &event, 1, -1) == 1 && epoll_wait(set, &event, 1, 0) == 0);
    CHECK(writev(near, (struct iovec[]){{"c", 1}, {"de", 2}}, 2) == 3 && epoll_wait(set, &event, 1, -1) == 1);
    int queued;
    CHECK(ioctl(far, FIONREAD, &queued) == 0 && queued == 5 && recv(far, bytes, 2, MSG_PEEK) == 2);
    CHECK(recv(far, bytes, 5, MSG_WAITALL) == 5 && memcmp(bytes, "abcde", 5) == 0 && events_of(far, POLLIN, 0) == 0);
    CHECK(sendfile(near, open("/proc/self/exe", O_RDONLY), NULL, 4) == 4 && read(far, bytes, 9) == 4 &&
          bytes[1] == 'E');

    long sent = 0, received = 0;
    for (long more; (more = send(near, bytes, 16 + sent / 8 % sizeof bytes / 2, MSG_DONTWAIT)) > 0;) {
        sent += more;
    }
    CHECK(sent > 100000 && shutdown(near, SHUT_WR) == 0);
    for (long more; (more = read(far, bytes, sizeof bytes)) > 0;) {
        received += more;
    }
    CHECK(received == sent && (events_of(far, POLLRDHUP, 0) & POLLRDHUP));
    FAILS(send(near, "", 1, MSG_NOSIGNAL), EPIPE);
    CHECK(write(far, "z", 1) == 1 && events_of(near, POLLIN, -1) && close(near) == 0 &&
          (events_of(far, 0, -1) & POLLHUP));

    near = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(near, (void*)&name, sizeof name) == 0 && (far = accept4(listener, NULL, NULL, 0)) > 0);
    if (fork() == 0) {
        dup2(far, STDOUT_FILENO);
        execlp("echo", "echo", "hi", NULL);
    }
    close(far);
    CHECK(recv(near, bytes, 9, MSG_WAITALL) == 3 && read(near, bytes, 9) == 0 && wait(NULL) > 0);
    const int aborted = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(aborted, (void*)&name, sizeof name) == 0 && (far = accept(listener, NULL, NULL)) > 0);
    CHECK(setsockopt(far, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)) == 0 &&
          close(far) == 0);
    FAILS(read(aborted, bytes, 1), ECONNRESET);
    handle(SIGPIPE, 0);
    CHECK(write(near, "", 1) == 1 && (events_of(near, 0, -1) & POLLHUP));
    CHECK(write(near, "", 1) == -1 && errno == EPIPE && handled == 1);
}

static void udp(void) {
    static char bytes[70000];
    struct sockaddr_in name, own, from;
    const int far = bound(SOCK_DGRAM, &name), near = bound(SOCK_DGRAM, &own);
    FAILS(send(near, "", 1, 0), EDESTADDRREQ);
    FAILS(sendto(near, bytes, sizeof bytes, 0, (void*)&name, sizeof name), EMSGSIZE);
    CHECK(connect(near, (void*)&name, sizeof name) == 0 && send(near, "abc", 3, 0) == 3 && send(near, "", 0, 0) == 0);
    CHECK(recvfrom(far, bytes, 2, MSG_TRUNC, (void*)&from, &(socklen_t){sizeof from}) == 3);
    CHECK(from.sin_port == own.sin_port && recv(far, bytes, 2, 0) == 0);
    FAILS(recv(far, bytes, 2, MSG_DONTWAIT), EAGAIN);
    struct mmsghdr messages[100] = {};
    struct iovec piece = {bytes, 32};
    for (int i = 0; i < 100; ++i) {
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &piece, .msg_iovlen = 1};
    }
    CHECK(sendmmsg(near, messages, 100, 0) == 100 && recvmmsg(far, messages, 100, 0, NULL) == 100);
    CHECK(messages[99].msg_len == 32 && close(far) == 0 && send(near, "", 1, 0) == 1);
    FAILS(recv(near, bytes, 1, 0), ECONNREFUSED);
}
