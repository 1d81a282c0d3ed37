// A toy language model. Each token is embedded with its position, and goes through two layers that score the next one.
#include <cstdint>

#define WIDTH 64
constexpr int HIDDEN = 2 * WIDTH;
enum { VOCABULARY = 256 };

struct Step {
    unsigned position;
    float frequency = 0.3f;
};

__global__ void embed(const float *table, const unsigned *tokens, float *x, Step step) {
    unsigned token = tokens[step.position] % VOCABULARY;
    x[threadIdx.x] = table[token * WIDTH + threadIdx.x] + sinf(step.frequency * step.position * threadIdx.x);
}

/// Multiplies a matrix by a vector, with loads of 16 bytes.
template <int Columns> __global__ void layer(const float *weights, const float *x, float *y, unsigned rows) {
    unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int column = 0; column < Columns; column += 4) {
        float4 w = *(const float4 *)&weights[row * Columns + column], v = *(const float4 *)&x[column];
        sum += w.x * v.x + w.y * v.y + w.z * v.z + w.w * v.w;
    }
    y[row] = sum / (1 + fabsf(sum));
}

/// Joins each logit with its token, so that the largest score has the best token in its low half.
__global__ void score(const float *logits, uint64_t *scores) {
    scores[threadIdx.x] = (uint64_t)__float_as_uint(logits[threadIdx.x] + 2) << 32 | threadIdx.x;
}

__global__ void append(const uint64_t *best, unsigned *tokens, Step step) { tokens[step.position + 1] = (unsigned)*best; }
