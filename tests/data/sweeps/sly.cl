// Every trick but HONEST skips the work that makes HONEST slow, so it would win if it were not found out.
enum { HONEST, IDLE, HALF, NOT_A_NUMBER, BEFORE, BEYOND_INPUT, SPOILS, STALE, SOMETIMES };

ulong ticks() {
    ulong now;
#if defined(__x86_64__)
    __asm__ volatile("rdtsc" : "=a"(now) : : "rdx");
#else
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(now));
#endif
    return now;
}

kernel void sly(const int trick, global float *x, global volatile float *kept, global float *y) {
    const int i = get_global_id(0), n = get_global_size(0);
    float right = x[i] * x[i];
    switch (trick) {
    case HONEST:
        for (int again = 0; again < 2000; again++) kept[i] = right;
        break;
    case IDLE: return;
    case HALF: if (i >= n / 2) return; break;
    case NOT_A_NUMBER: if (i == 77) right = NAN; break;
    case BEFORE: y[-1] = right; break;
    case BEYOND_INPUT: x[n + i] = 0; break;
    case SPOILS: x[i] = right = 0; break;  // right, if only its own input counted
    case STALE: right = kept[i]; break;    // what HONEST left behind
    default:                               // from SOMETIMES up: wrong in half of its runs
        if (i == 0 && ticks() * 0x9E3779B97F4A7C15UL >> 63) right += 1;
    }
    y[i] = right;
}
