// A kernel that does as its arguments say, so that one build serves every job. It runs on PoCL, where a
// kernel is native code and can make system calls: to take time without using a core, and to kill its worker.

#if defined(__x86_64__)
enum { NANOSLEEP = 35, KILL = 62, GETPPID = 110, MKDIRAT = 258, FACCESSAT = 269 };

long call(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
#else
enum { NANOSLEEP = 101, KILL = 129, GETPPID = 173, MKDIRAT = 34, FACCESSAT = 48 };

long call(long number, long a, long b, long c) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}
#endif

#define HERE -100
#ifndef SLOWNESS
#define SLOWNESS 1
#endif

constant char GATE[] = "gate";
constant char REACHED[] = "gate/reached";

void sleep_ms(long ms) {
    long span[2] = {ms / 1000, ms % 1000 * 1000000};
    call(NANOSLEEP, (long)span, 0, 0);
}

kernel void puppet(int job, int ms, int waits, int kills, int errs, int crashes, global int *out) {
    while (waits && !call(FACCESSAT, HERE, (long)GATE, 0)) {
        call(MKDIRAT, HERE, (long)REACHED, 0777);
        sleep_ms(20);
    }
    if (kills) {
        call(KILL, call(GETPPID, 0, 0, 0), 9, 0);
        sleep_ms(5000);
    }
    if (crashes) {
        *(volatile global int *)8 = job;
    }
    sleep_ms(ms * SLOWNESS);
    out[0] = errs ? job + 100 : 42;
}
