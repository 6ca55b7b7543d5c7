// A stand-in for the CUDA driver, which runs SOURCE on host threads. Blocks run in turn, the last one first.
// A block's threads really run at once, so the sanitizers see a missing barrier or a stray access.
#include <atomic>
#include <barrier>
#include <bit>
#include <cmath>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

struct Index { int x; };
static thread_local Index threadIdx, blockIdx;
static Index blockDim, gridDim;
static std::barrier<>* block_barrier;
constexpr int HOST_THREADS = 3;  // the kernels stride over their work, so a few threads do what 256 would

#define __global__
#define __device__
#define __shared__ static
static int __popc(unsigned bits) { return std::popcount(bits); }
static float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
static unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
static void __syncthreads() { block_barrier->arrive_and_wait(); }
static int load_shared_word(const int* word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }

template <class T, class Change> T atomically(T* word, Change change) {
    std::atomic_ref<T> shared(*word);
    T was = shared.load(std::memory_order_relaxed);
    while (!shared.compare_exchange_weak(was, change(was), std::memory_order_relaxed)) {}
    return was;
}
template <class T> T atomicMin(T* word, T value) { return atomically(word, [=](T was) { return std::min(was, value); }); }
template <class T> T atomicMax(T* word, T value) { return atomically(word, [=](T was) { return std::max(was, value); }); }
template <class T> T atomicOr(T* word, T value) { return atomically(word, [=](T was) { return was | value; }); }

#include SOURCE

template <class... Parameters> void call(void (*kernel)(Parameters...), void** arguments) {
    [&]<size_t... k>(std::index_sequence<k...>) {
        kernel(*static_cast<Parameters*>(arguments[k])...);
    }(std::index_sequence_for<Parameters...>());
}

struct Kernel { const char* name; void (*run)(void**); };
#define ENTRY(name) {#name, [](void** arguments) { call(name, arguments); }}
static Kernel KERNELS[] = {ENTRY(gather_by_order), ENTRY(bin_by_angle), ENTRY(gather_nearest), ENTRY(filter_lamina),
                           ENTRY(start_sets),      ENTRY(join_rays),    ENTRY(count_roots),    ENTRY(number_rays)};
enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_FOUND = 500 };

extern "C" {
int launches = 0;

int cuModuleLoadData(void** module, const void*) { return *module = KERNELS, SUCCESS; }

int cuModuleGetFunction(void** function, void* module, const char* name) {
    for (Kernel& kernel : KERNELS) {
        if (module == KERNELS && !std::strcmp(kernel.name, name)) return *function = &kernel, SUCCESS;
    }
    return NOT_FOUND;
}

int cuGetErrorName(int status, const char** name) {
    return *name = status == NOT_FOUND ? "CUDA_ERROR_NOT_FOUND" : "CUDA_ERROR_INVALID_VALUE", SUCCESS;
}

int cuLaunchKernel(void* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void*, void** arguments, void** extra) {
    if (!blocks || !threads || threads > 1024 || grid_y * grid_z * block_y * block_z != 1 || shared_bytes || extra) {
        return INVALID_VALUE;
    }
    std::barrier<> barrier(HOST_THREADS);
    block_barrier = &barrier, blockDim = {HOST_THREADS}, gridDim = {int(blocks)}, launches++;
    std::vector<std::jthread> pool;
    for (int thread = 0; thread < HOST_THREADS; thread++) {
        pool.emplace_back([=] {
            for (int block = blocks - 1; block >= 0; block--) {
                threadIdx = {thread}, blockIdx = {block};
                static_cast<Kernel*>(function)->run(arguments);
                __syncthreads();  // the next block takes over the shared memory
            }
        });
    }
    return SUCCESS;
}
}
