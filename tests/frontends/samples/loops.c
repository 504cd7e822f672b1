// Usage: loops KIND. Prints the microseconds that a lap of that kind of loop takes.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loopback.c"

#define IS(name) (strcmp(kind, name) == 0)

enum { laps = 200 };

static const char* kind;
static volatile long* turn;
static volatile long spins, stop;

static void compute(long steps) {
    for (volatile unsigned long state = 1; steps-- > 0;) {
        state = state * 6364136223846793005 + 1;
    }
}

/// Takes every other turn through shared memory, and has something else to look at meanwhile.
static void* take_turns(void* first) {
    for (long own = (long)first; own < 2 * laps; own += 2) {
        for (struct ibv_wc none; *turn != own;) {
            if (IS("yield")) {
                sched_yield();
            } else {
                spins += 1 + ibv_poll_cq(cq, 1, &none);
            }
        }
        *turn = own + 1;
    }
    return NULL;
}

static void* work_until_stopped(void* unused) {
    while (!stop) {
        compute(1000);
    }
    return NULL;
}

/// Waits in the same loop each time, but now and then leaves it at once, and the last time resets the QP instead.
static void change_mind(const struct ibv_mr* source, const struct ibv_mr* sink) {
    struct ibv_wc completion;
    for (int lap = 1; lap <= laps; ++lap) {
        post_write(source, sink);
        int found = 0;
        while ((found = ibv_poll_cq(cq, 1, &completion)) == 0 && lap % 40 != 0) {
        }
        if (!found && lap < laps) {
            await_completion();
        }
    }
    usleep(10);
    MUST(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET}, IBV_QP_STATE) == 0);
    MUST(ibv_poll_cq(cq, 1, &completion) == 0);
}

int main(int count, char** words) {
    kind = words[1];
    turn = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const int is_child = IS("processes") && fork() == 0;
    open_loopback();
    static volatile long from, to;
    struct ibv_mr *source = ibv_reg_mr(pd, (void*)&from, 8, all_access),
                  *sink = ibv_reg_mr(pd, (void*)&to, 8, all_access);
    struct ibv_wc completion;
    pthread_t other;
    if (IS("threads") || IS("yield") || IS("stopped")) {
        pthread_create(&other, NULL, IS("stopped") ? work_until_stopped : take_turns, (void*)1);
    }
    usleep(IS("processes") ? 10000 : 1);
    const double start = microseconds();
    if (IS("threads") || IS("yield") || IS("processes")) {
        take_turns((void*)(long)is_child);
    } else if (IS("stopped")) {
        usleep(laps * 100), stop = 1, pthread_join(other, NULL);
    } else if (IS("once")) {
        compute(laps * 100000L);
    } else if (IS("gives_up")) {
        for (long polls = 0; polls < laps * 1000L && ibv_poll_cq(cq, 1, &completion) == 0; ++polls) {
        }
    } else if (IS("changes_its_mind")) {
        change_mind(source, sink);
    } else if (IS("delay")) {
        for (long left = laps * 100000L; left > 0 && !stop; --left) {
        }
    } else {
        for (from = 1; from <= laps; ++from) {
            compute(IS("compute") ? 100000 : 0);
            if (IS("query")) {
                compute(100000);
                MUST(ibv_query_gid(pd->context, 1, 0, &(union ibv_gid){}) == 0);
            }
            post_write(source, sink);
            compute(IS("before_spin") ? 100000 : 0);
            if (IS("counted")) {
                while (to != from) {
                    ++spins;
                }
            } else if (IS("striding")) {
                while (to != from) {
                    spins += 3;
                }
            } else if (IS("pausing")) {
                while (to != from) {
                    for (int delay = 0; delay < 100; ++delay) {
                        __builtin_ia32_pause();
                    }
                }
            } else if (IS("bounded")) {
                for (long left = 4000000000; to != from;) {
                    MUST(--left > 0);
                }
            } else {
                while (!IS("compute") && !IS("query") && to != from) {
                }
            }
            await_completion();
        }
    }
    if (!is_child) {
        printf("%.3f\n", (microseconds() - start) / laps);
    }
}
