__constant__ float stiffness = 1.0f;

__device__ float spring(float stretch) { return -stiffness * stretch; }
