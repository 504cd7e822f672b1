// Walks through the system calls that the simulation takes over. Linux is the oracle: the same checks pass natively.
// Usage: system FAMILY UNIT_MS [exact]. Waits last one unit; with `exact`, they must last no longer either.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static long unit_ms;
static int exact, checks, failures;

#define CHECK(holds) (errno = 0, check(holds, #holds))
#define FAILS(call, error) CHECK((call) == -1 && errno == (error))
/// `holds` takes one unit.
#define WAITS(holds)                                                                           \
    do {                                                                                       \
        const double start = ms(CLOCK_MONOTONIC);                                              \
        CHECK(holds);                                                                          \
        const double took = ms(CLOCK_MONOTONIC) - start;                                       \
        check(took > unit_ms * 0.5 && (!exact || took < unit_ms + 20), "the time of " #holds); \
    } while (0)

static void check(int holds, const char* what) {
    ++checks;
    if (!holds) {
        ++failures;
        printf("failed: %s (%s)\n", what, strerror(errno));
    }
}

static double ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static struct timespec* unit(void) {
    static __thread struct timespec time;
    time = (struct timespec){unit_ms / 1000, unit_ms % 1000 * 1000000};
    return &time;
}

static struct timespec* in_a_unit(clockid_t clock) {
    static __thread struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += unit()->tv_nsec;
    time.tv_sec += unit()->tv_sec + time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return &time;
}

static struct timeval unit_as_timeval(void) { return (struct timeval){unit_ms / 1000, unit_ms % 1000 * 1000}; }
static int status_of(pid_t child) {
    int status = -1;
    return waitpid(child, &status, 0) == child ? status : -1;
}

static volatile pid_t sender;
static volatile int code, handled;
static void note_signal(int number, siginfo_t* info, void* context) {
    sender = info->si_pid;
    code = info->si_code;
    ++handled;
}
static void handle(int number, int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | flags}, NULL);
}
static void signal_in_a_unit(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = unit_as_timeval()}, NULL); }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, inheriting, robust;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held, done;

static void* hold_locks(void* unused) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&inheriting);
    pthread_mutex_lock(&robust);
    pthread_rwlock_wrlock(&rwlock);
    sem_post(&held);
    sem_wait(&done);
    nanosleep(unit(), NULL);
    pthread_mutex_unlock(&inheriting);
    nanosleep(unit(), NULL);
    return NULL;
}
static void* sleep_for_ever(void* unused) { return pause(), NULL; }

static void locks(void) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &kind);
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &kind);
    pthread_t other;
    pthread_create(&other, NULL, hold_locks, NULL);
    sem_wait(&held);
    WAITS(pthread_mutex_timedlock(&mutex, in_a_unit(CLOCK_REALTIME)) == ETIMEDOUT);
    WAITS(pthread_mutex_timedlock(&inheriting, in_a_unit(CLOCK_REALTIME)) == ETIMEDOUT);
    WAITS(pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, in_a_unit(CLOCK_MONOTONIC)) == ETIMEDOUT);
    WAITS(sem_timedwait(&held, in_a_unit(CLOCK_REALTIME)) == -1 && errno == ETIMEDOUT);
    WAITS(pthread_timedjoin_np(other, NULL, in_a_unit(CLOCK_REALTIME)) == ETIMEDOUT);
    mtx_t plain;
    cnd_t condition;
    mtx_init(&plain, mtx_plain), cnd_init(&condition), mtx_lock(&plain);
    WAITS(cnd_timedwait(&condition, &plain, in_a_unit(CLOCK_REALTIME)) == thrd_timedout);
    int word = 0;
    WAITS(syscall(SYS_futex, &word, FUTEX_WAIT, 0, unit()) == -1 && errno == ETIMEDOUT);
    sem_post(&done);
    CHECK(pthread_mutex_lock(&inheriting) == 0);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
    CHECK(pthread_join(other, NULL) == 0);

    void* result;
    pthread_create(&other, NULL, sleep_for_ever, NULL);
    nanosleep(unit(), NULL);
    CHECK(pthread_cancel(other) == 0 && pthread_join(other, &result) == 0 && result == PTHREAD_CANCELED);

    sem_t* shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    if (fork() == 0) {
        nanosleep(unit(), NULL);
        _exit(sem_post(shared));
    }
    CHECK(sem_wait(shared) == 0 && wait(NULL) > 0);
}

static void post_held(union sigval value) { sem_post(value.sival_ptr); }

static void clocks(void) {
    struct timespec raw;
    struct timeval day;
    struct sysinfo machine;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &raw);
    syscall(SYS_gettimeofday, &day, NULL);
    CHECK(labs(time(NULL) - raw.tv_sec) < 60 && labs(day.tv_sec - raw.tv_sec) < 60);
    CHECK(timespec_get(&raw, TIME_UTC) == TIME_UTC && labs(day.tv_sec - raw.tv_sec) < 60);
    CHECK(sysinfo(&machine) == 0 && machine.uptime > 0 &&
          labs(machine.uptime - (long)(ms(CLOCK_BOOTTIME) / 1000)) < 60);
    FAILS(clock_gettime(1234, &raw), EINVAL);
    FAILS(nanosleep(&(struct timespec){0, -1}, NULL), EINVAL);

    const double cpu = ms(CLOCK_PROCESS_CPUTIME_ID);
    WAITS(syscall(SYS_nanosleep, unit(), NULL) == 0);
    WAITS(clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, in_a_unit(CLOCK_BOOTTIME), NULL) == 0);
    WAITS(poll(NULL, 0, unit_ms) == 0);
    WAITS(ppoll(NULL, 0, unit(), NULL) == 0);
    day = unit_as_timeval();
    WAITS(select(0, NULL, NULL, NULL, &day) == 0 && day.tv_sec == 0 && day.tv_usec == 0);
    WAITS(epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, unit_ms) == 0);
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGRTMIN), sigprocmask(SIG_BLOCK, &set, NULL);
    WAITS(sigtimedwait(&set, NULL, unit()) == -1 && errno == EAGAIN);
    CHECK(ms(CLOCK_PROCESS_CPUTIME_ID) - cpu < unit_ms);
    while (ms(CLOCK_THREAD_CPUTIME_ID) < cpu + 20) {
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec >= 10000 || usage.ru_utime.tv_sec > 0);

    timer_t timer;
    siginfo_t info;
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){{.sival_int = 7}, SIGRTMIN, SIGEV_SIGNAL}, &timer) == 0);
    WAITS(timer_settime(timer, 0, &(struct itimerspec){.it_value = *unit()}, NULL) == 0 &&
          sigwaitinfo(&set, &info) > 0);
    CHECK(info.si_code == SI_TIMER && info.si_value.sival_int == 7 && timer_delete(timer) == 0);
    struct sigevent by_thread = {{.sival_ptr = &held}, 0, SIGEV_THREAD};
    by_thread.sigev_notify_function = post_held;
    CHECK(timer_create(CLOCK_REALTIME, &by_thread, &timer) == 0);
    WAITS(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = *in_a_unit(CLOCK_REALTIME)}, NULL) ==
              0 &&
          sem_wait(&held) == 0);

    const int first = timerfd_create(CLOCK_MONOTONIC, 0), copy = dup(first);
    unsigned long expiries;
    close(first);
    WAITS(timerfd_settime(copy, 0, &(struct itimerspec){.it_value = *unit()}, NULL) == 0 &&
          read(copy, &expiries, 8) == 8);
    CHECK(expiries == 1 && poll(&(struct pollfd){copy, POLLIN}, 1, 0) == 0);
}

static void ipc(void) {
    const int set = semget(IPC_PRIVATE, 1, 0600), queue = msgget(IPC_PRIVATE, 0600);
    WAITS(semtimedop(set, &(struct sembuf){0, -1}, 1, unit()) == -1 && errno == EAGAIN);
    struct {
        long type;
        char text[8];
    } message = {1, "hello"};
    char name[64];
    snprintf(name, sizeof name, "%s/pipe%d", getenv("TMPDIR"), getpid());
    mkfifo(name, 0600);
    const int file = open("lock", O_CREAT | O_RDWR, 0600);
    flock(file, LOCK_EX);
    const pid_t child = fork();
    if (child == 0) {
        close(file);
        nanosleep(unit(), NULL);
        msgsnd(queue, &message, 8, 0);
        flock(open("lock", O_RDWR), LOCK_EX);
        static char plenty[1 << 20];
        _exit(write(open(name, O_WRONLY), plenty, sizeof plenty) != sizeof plenty);
    }
    CHECK(msgrcv(queue, &message, 8, 0, 0) == 8);
    FAILS(msgrcv(queue, &message, 8, 0, IPC_NOWAIT), ENOMSG);
    close(file);
    long total = 0;
    char bytes[4096];
    for (long more, pipe = open(name, O_RDONLY); (more = read(pipe, bytes, sizeof bytes)) > 0;) {
        total += more;
    }
    CHECK(total == 1 << 20 && status_of(child) == 0);
    unlink(name), semctl(set, 0, IPC_RMID), msgctl(queue, IPC_RMID, NULL);

    snprintf(name, sizeof name, "/queue%d", getpid());
    const mqd_t posix = mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 8});
    CHECK(mq_unlink(name) == 0);
    WAITS(mq_timedreceive(posix, bytes, 8, NULL, in_a_unit(CLOCK_REALTIME)) == -1 && errno == ETIMEDOUT);

    struct sockaddr_un local = {AF_UNIX}, found;
    socklen_t size = sizeof found;
    const int length = 3 + sprintf(local.sun_path + 1, "sample%d", getpid()),
              listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (void*)&local, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void*)&found, &size) == 0 && size == length && memcmp(&local, &found, size) == 0);
    CHECK(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void*)&local, length) == 0);
    struct ucred peer;
    size = sizeof peer;
    CHECK(getsockopt(accept(listener, NULL, NULL), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == getpid());
}

static sigjmp_buf escape;
static void jump_out(int number) { siglongjmp(escape, 1); }

static void processes(void) {
    const pid_t self = getpid();
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0 && syscall(SYS_getpid) == self && gettid() == self);
    handle(SIGUSR1, 0), handle(SIGCHLD, SA_RESTART), handle(SIGALRM, 0);
    sigset_t set, none;
    sigemptyset(&none), sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
    static int secret = 5;
    pid_t child = fork();
    if (child == 0) {
        secret = 6;
        setpgid(0, 0);
        kill(getppid(), SIGUSR1);
        _exit(read(ends[0], &byte, 1));
    }
    FAILS(sigsuspend(&none), EINTR);
    CHECK(sender == child && code == SI_USER && getpgid(child) == child && getsid(child) == getsid(0));
    struct rlimit limit;
    cpu_set_t cores;
    clockid_t clock;
    CHECK(prlimit(child, RLIMIT_NOFILE, NULL, &limit) == 0 && sched_getaffinity(child, sizeof cores, &cores) == 0);
    CHECK(getpriority(PRIO_PROCESS, child) == getpriority(PRIO_PROCESS, 0) && sched_getscheduler(child) == SCHED_OTHER);
    CHECK(clock_getcpuclockid(child, &clock) == 0 && ms(clock) < 1000);
    int seen = 0;
    CHECK(process_vm_readv(child, &(struct iovec){&seen, 4}, 1, &(struct iovec){&secret, 4}, 1, 0) == 4 && seen == 6);
    CHECK(fcntl(ends[0], F_SETOWN, child) == 0 && fcntl(ends[0], F_GETOWN) == child);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", child, child);
    CHECK(access(path, R_OK) == 0);
    const int handle_of_child = syscall(SYS_pidfd_open, child, 0);
    CHECK(syscall(SYS_pidfd_send_signal, handle_of_child, 0, NULL, 0) == 0 && killpg(child, SIGTERM) == 0);
    siginfo_t info;
    CHECK(waitid(P_PID, child, &info, WEXITED) == 0 && info.si_pid == child && info.si_status == SIGTERM);
    CHECK(sender == child && code == CLD_KILLED);
    FAILS(kill(child, 0), ESRCH);

    struct signalfd_siginfo queued;
    CHECK(sigqueue(self, SIGUSR1, (union sigval){9}) == 0 && read(signalfd(-1, &set, 0), &queued, sizeof queued) > 0);
    CHECK(queued.ssi_pid == self && queued.ssi_int == 9);
    WAITS((signal_in_a_unit(), read(ends[0], &byte, 1) == -1 && errno == EINTR));
    handle(SIGALRM, SA_RESTART);
    signal_in_a_unit();
    if ((child = fork()) == 0) {
        nanosleep(unit(), NULL), nanosleep(unit(), NULL);
        _exit(write(ends[1], "", 1) != 1);
    }
    CHECK(read(ends[0], &byte, 1) == 1 && status_of(child) == 0);
    signal(SIGALRM, jump_out), signal(SIGSEGV, jump_out);
    if (sigsetjmp(escape, 1) == 0) {
        signal_in_a_unit();
        pause();
    }
    if (sigsetjmp(escape, 1) == 0) {
        *(volatile char*)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    }

    char* words[] = {"false", NULL};
    CHECK(posix_spawnp(&child, "no such program", NULL, NULL, words, NULL) == ENOENT);
    CHECK(posix_spawnp(&child, "false", NULL, NULL, words, NULL) == 0 && status_of(child) == 1 << 8);
    posix_spawnattr_t apart;
    posix_spawnattr_init(&apart), posix_spawnattr_setflags(&apart, POSIX_SPAWN_SETPGROUP);
    pid_t leader;
    CHECK(posix_spawnp(&child, "true", NULL, NULL, words, NULL) == 0);
    CHECK(posix_spawnp(&leader, "sleep", NULL, &apart, (char*[]){"sleep", "100000", NULL}, NULL) == 0);
    nanosleep(unit(), NULL);
    CHECK(killpg(leader, SIGKILL) == 0 && waitpid(-leader, NULL, 0) == leader && waitpid(0, NULL, 0) == child);
    CHECK(system("exit 3") == 3 << 8);
    FILE* output = popen("echo $PPID", "r");
    CHECK(fscanf(output, "%d", &seen) == 1 && seen == self && pclose(output) == 0);
    if ((child = vfork()) == 0) {
        _exit(4);
    }
    CHECK(status_of(child) == 4 << 8);
}

#include "system_sockets.c"

int main(int count, char** words) {
    const struct {
        const char* name;
        void (*run)(void);
    } families[] = {{"locks", locks},         {"clocks", clocks}, {"ipc", ipc},
                    {"processes", processes}, {"tcp", tcp},       {"udp", udp}};
    unit_ms = atol(words[2]);
    exact = count > 3;
    for (size_t i = 0; i < sizeof families / sizeof *families; ++i) {
        if (strcmp(words[1], families[i].name) == 0) {
            families[i].run();
        }
    }
    printf("%d checks\n", checks);
    return failures > 0 || checks == 0;
}
