typedef struct { float value; } Box;
constant float FACTOR = VARIANT + 1;
#define BOXED(number) (Box){number}

float squared(Box box) { return box.value * box.value * FACTOR / (VARIANT + 1); }

#ifdef HIDES_A_NAME
#define DEFINE(name) float name(float value) { return value; }
DEFINE(hidden)
#endif

kernel void packed(global const float *x, global float *y) {
    const int i = get_global_id(0);
    y[i] = squared(BOXED(x[i])) + (VARIANT == 1);
#if VARIANT == 4
    no_such_name = 1;
#elif VARIANT == 2 && defined(FARM_PACKED)
    y[i] = 0;  // wrong only in company
#endif
}
