/* The first process. It works the kernel on two CPUs, prints a verdict and turns the machine off. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TURNS = 1000, BYTES = 1 << 20, CHILDREN = 8 };

static int failures;
#define CHECK(condition) ((condition) ? 0 : (failures++, printf("init: line %d: %s\n", __LINE__, #condition)))

static unsigned char pattern(int at) { return at * 7 + (at >> 9); }

static int status_of(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int turns;

/* Each turn wakes the other CPU through a futex. */
static void *take_turns(void *argument) {
    int cpu = (long)argument;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    CHECK(sched_setaffinity(0, sizeof only, &only) == 0 && sched_getcpu() == cpu);
    pthread_mutex_lock(&lock);
    while (turns < TURNS) {
        if (turns % 2 == cpu) {
            turns++;
            pthread_cond_signal(&changed);
        } else
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

static void threads(void) {
    pthread_t both[2];
    for (long cpu = 0; cpu < 2; cpu++) CHECK(pthread_create(&both[cpu], 0, take_turns, (void *)cpu) == 0);
    for (int cpu = 0; cpu < 2; cpu++) CHECK(pthread_join(both[cpu], 0) == 0);
    CHECK(turns == TURNS);
}

/* The bytes go from a child's pipe into a file, and come back through a mapping. */
static void files(void) {
    static unsigned char buffer[BYTES];
    int ends[2], count, wrong = 0;
    struct stat facts;
    CHECK(pipe(ends) == 0 && mkdir("/folder", 0755) == 0);
    pid_t child = fork();
    if (child == 0) {
        for (int at = 0; at < BYTES; at++) buffer[at] = pattern(at);
        _exit(write(ends[1], buffer, BYTES) != BYTES);
    }
    close(ends[1]);
    int file = open("/folder/first", O_RDWR | O_CREAT, 0644);
    while ((count = read(ends[0], buffer + 1, 3001)) > 0) CHECK(write(file, buffer + 1, count) == count);
    CHECK(status_of(child) == 0 && rename("/folder/first", "/second") == 0 && rmdir("/folder") == 0);
    CHECK(stat("/second", &facts) == 0 && facts.st_size == BYTES);
    unsigned char *mapped = mmap(0, BYTES, PROT_READ, MAP_SHARED, file, 0);
    for (int at = 0; at < BYTES; at++) wrong += mapped[at] != pattern(at);
    CHECK(wrong == 0 && munmap(mapped, BYTES) == 0 && unlink("/second") == 0);
    CHECK(write(file, mapped, 8) == -1); /* the kernel's own access faults, and its exception table recovers */
}

static void programs(void) {
    pid_t children[CHILDREN];
    for (int n = 0; n < CHILDREN; n++)
        if ((children[n] = fork()) == 0) _exit(execl("/init", "init", (char[]){'0' + n, 0}, (char *)0));
    for (int n = 0; n < CHILDREN; n++) CHECK(status_of(children[n]) == 10 + n);
}

static sigjmp_buf recovery;
static void recover(int number) { siglongjmp(recovery, number); }

static void signals(void) {
    volatile char *page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, recover);
    if (sigsetjmp(recovery, 1) == 0) {
        *page = 1;
        CHECK(!"the page is protected");
    }
    CHECK(mprotect((void *)page, 4096, PROT_READ | PROT_WRITE) == 0 && ++*page == 1);
}

static void clocks(void) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    CHECK(usleep(50000) == 0);
    clock_gettime(CLOCK_MONOTONIC, &after);
    CHECK((after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec >= 50000000);
}

int main(int count, char **arguments) {
    if (getpid() != 1) return 10 + atoi(arguments[count - 1]);
    threads();
    files();
    programs();
    signals();
    clocks();
    printf("init: %d failures\n", failures);
    fflush(stdout);
    usleep(100000); /* for the console to drain */
    return reboot(RB_POWER_OFF);
}
