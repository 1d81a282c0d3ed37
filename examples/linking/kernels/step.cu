__device__ float spring(float stretch);

extern "C" __global__ void accelerate(unsigned n, float dt, const float *position, float *velocity) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) velocity[i] += dt * spring(position[i]);
}
