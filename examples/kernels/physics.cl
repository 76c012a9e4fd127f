// Particles, as structures and as vectors.

typedef struct {
    float position, velocity;
} Particle;

__kernel void drift(__global Particle *particles, float step) {
    __global Particle *own = particles + get_global_id(0);
    own->position += step * own->velocity;
}

__kernel void pendulum(__global Particle *particles) {
    Particle p = particles[get_global_id(0)];
    for (int step = 0; step < 24; step++) {
        p.velocity -= 0.05f * sin(p.position);
        p.position += 0.05f * p.velocity;
    }
    particles[get_global_id(0)] = p;
}

__kernel void gravity(__global const float4 *bodies, __global float4 *pulls, int n) {
    int i = get_global_id(0);
    float3 pull = 0;
    for (int k = 1; k <= 32; k++) {
        float4 other = bodies[(i + k) % n];
        float3 gap = other.xyz - bodies[i].xyz;
        float inverse = rsqrt(dot(gap, gap) + 1e-3f);
        pull += other.w * inverse * inverse * inverse * gap;
    }
    pulls[i] = (float4)(pull, 0);
}
