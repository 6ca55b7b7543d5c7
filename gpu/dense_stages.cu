// Projection, the lamina and clustering as fused kernels, equal to the CPU's bit for bit.
//
// recipes.py puts the constants in front. It must be compiled with --fmad=false, and uses no float64,
// which a Jetson runs 32 times slower. Each kernel leaves its scratch memory ready for the next frame.

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

#define KERNEL extern "C" __global__ void
#define IN_GRID(i, count) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)
#define IN_BLOCK(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)

#ifdef __CUDACC__
// Another thread may be writing it.
__device__ inline int load_shared_word(const int* word) { return *static_cast<const volatile int*>(word); }
#endif

// As recipes.py packs it.
struct Scan {
    int rows, columns;
    int step, offsets[3], intensity_offset, intensity_bytes;
    float origin[3], signs[3], max_range, tolerance;
};

// The start of an upload. The host sends the flags as zeros.
struct Header {
    int points, some_on_ray, some_off_ray;
};

// The result, as exchange.py reads it.
struct Seen {
    float *x, *y, *z, *near, *far, *intensity, *on, *off, *hole, *disparity, *surround;
    u8 *valid, *on_scale, *accepted;
};

__device__ inline Seen seen_in(u8* bytes, int cells) {
    float* read = reinterpret_cast<float*>(bytes + FLAG_BYTES);
    u8* valid = reinterpret_cast<u8*>(read + 9 * cells);
    float* rest = reinterpret_cast<float*>(valid + (cells + 3) / 4 * 4);
    return {read,             read + cells,     read + 2 * cells, read + 3 * cells, read + 4 * cells,
            read + 5 * cells, read + 6 * cells, read + 7 * cells, read + 8 * cells, rest,
            rest + cells,     valid,            reinterpret_cast<u8*>(rest + 2 * cells), bytes};
}

// ---- Projection

struct Echo {
    float x, y, z, range, intensity;  // all 0 for no return
};

// Fields need not be aligned.
__device__ inline u32 little_endian(const u8* bytes, int size) {
    u32 value = 0;
    for (int k = 0; k < size; k++) value |= u32(bytes[k]) << 8 * k;
    return value;
}

__device__ inline Echo decode(const Scan& scan, const u8* upload, int index) {
    const u8* point = upload + HEADER_BYTES + u64(index) * scan.step;
    float xyz[3];
    bool is_set = false;
#pragma unroll
    for (int k = 0; k < 3; k++) {
        float field = __uint_as_float(little_endian(point + scan.offsets[k], 4));
        is_set |= field != 0;
        xyz[k] = (field - scan.origin[k]) * scan.signs[k];
    }
    float range = sqrtf(xyz[0] * xyz[0] + xyz[1] * xyz[1] + xyz[2] * xyz[2]);
    if (!(is_set && range > 0 && range <= scan.max_range)) return {};
    u32 bits = little_endian(point + scan.intensity_offset, scan.intensity_bytes);
    bool is_finite = (bits & 0x7F800000) != 0x7F800000;
    float intensity = scan.intensity_bytes < 4 ? float(bits) : is_finite ? __uint_as_float(bits) : 0.f;
    return {xyz[0], xyz[1], xyz[2], range, intensity};
}

__device__ inline void store(const Seen& seen, int cell, const Echo& near, float far) {
    seen.x[cell] = near.x;
    seen.y[cell] = near.y;
    seen.z[cell] = near.z;
    seen.near[cell] = near.range;
    seen.far[cell] = far;
    seen.intensity[cell] = near.intensity;
    seen.valid[cell] = near.range > 0;
    seen.disparity[cell] = near.range > MIN_DISPARITY_RANGE_M ? 1.f / near.range : 0.f;
}

// Reading first keeps all the rays from queueing at one word.
__device__ inline void raise_flag(int* flag) {
    if (!load_shared_word(flag)) atomicMax(flag, 1);
}

KERNEL gather_by_order(const Scan* given, u8* upload, const int* slots, const float* ray_sine,
                       const float* ray_tangent, u8* result) {
    const Scan scan = *given;
    const int cells = scan.rows * scan.columns;
    Header* header = reinterpret_cast<Header*>(upload);
    IN_GRID(cell, cells) {
        Echo echoes[2];
#pragma unroll
        for (int k = 0; k < 2; k++) {
            int slot = slots[k * cells + cell];
            const Echo echo = echoes[k] = slot < 0 ? Echo{} : decode(scan, upload, slot);
            float allowed = echo.range * scan.tolerance + ON_RAY_SLACK_M;
            bool on_ray = echo.x > 0 && fabsf(echo.z - echo.range * ray_sine[cell / scan.columns]) <= allowed &&
                          fabsf(echo.y - echo.x * ray_tangent[cell]) <= allowed;
            if (echo.range > 0) raise_flag(on_ray ? &header->some_on_ray : &header->some_off_ray);
        }
        bool second = echoes[1].range > 0 && (echoes[0].range == 0 || echoes[1].range < echoes[0].range);
        store(seen_in(result, cells), cell, second ? echoes[1] : echoes[0], fmaxf(echoes[0].range, echoes[1].range));
    }
}

// Which of `bins` holds the value, between rising edges; -1 for none, and for NaN.
__device__ inline int bin_of(const float* edges, int bins, float value) {
    if (!(value >= edges[0] && value < edges[bins])) return -1;
    int low = 0, high = bins;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (value >= edges[middle]) low = middle; else high = middle;
    }
    return low;
}

constexpr u64 NO_POINT = ~u64(0);

// Positive floats order as their bits do, so integer atomics find each cell's nearest and farthest return.
KERNEL bin_by_angle(const Scan* given, const u8* upload, const float* row_edges, const float* row_turn,
                    const float* column_edges, u64* nearest, u32* farthest) {
    const Scan scan = *given;
    IN_GRID(index, reinterpret_cast<const Header*>(upload)->points) {
        const Echo echo = decode(scan, upload, index);
        int row = echo.x > 0 ? bin_of(row_edges, scan.rows, -echo.z / echo.range) : -1;
        if (row < 0) continue;
        float turn = row_turn[row];
        int column = bin_of(column_edges, scan.columns, (echo.x * turn - echo.y) / (echo.x + echo.y * turn));
        if (column < 0) continue;
        atomicMin(nearest + row * scan.columns + column, u64(__float_as_uint(echo.range)) << 32 | u32(index));
        atomicMax(farthest + row * scan.columns + column, __float_as_uint(echo.range));
    }
}

KERNEL gather_nearest(const Scan* given, u8* upload, u64* nearest, u32* farthest, u8* result) {
    const Scan scan = *given;
    const int cells = scan.rows * scan.columns;
    IN_GRID(cell, cells) {
        const Echo near = nearest[cell] == NO_POINT ? Echo{} : decode(scan, upload, int(u32(nearest[cell])));
        store(seen_in(result, cells), cell, near, __uint_as_float(farthest[cell]));
        nearest[cell] = NO_POINT;
        farthest[cell] = 0;
        if (cell == 0) reinterpret_cast<Header*>(upload)->some_on_ray = 1;  // any frame can be binned
    }
}

// ---- The lamina
//
// SciPy sums each box in float64, which is exact here, and rounds to float32 after each axis. Integers in units of
// 2^-38 are as exact: that is the last bit of the least mean, one return at 1,000 m among 25 rows.

__device__ inline u64 to_fixed(float value) { return u64(value * 0x1p38f); }

// A remainder sets the lowest bit, so that the one rounding to float32 is that of the true quotient.
__device__ inline float mean_of(u64 sum, int count) {
    u64 scaled = sum << 15, quotient = scaled / count;
    return float(quotient | (quotient * count != scaled)) * 0x1p-53f;
}

__device__ inline int clamped(int index, int count) { return index < 0 ? 0 : index < count ? index : count - 1; }

// A block takes TILE_COLUMNS cells of one row.
KERNEL filter_lamina(int rows, int columns, const u8* upload, u8* result) {
    __shared__ u64 down[BOX_COUNT][TILE_COLUMNS + 2 * HALO_COLUMNS];
    const Seen seen = seen_in(result, rows * columns);
    const int row = blockIdx.x % rows, first = blockIdx.x / rows * TILE_COLUMNS;
    IN_BLOCK(i, TILE_COLUMNS + 2 * HALO_COLUMNS) {
        const int column = clamped(first + i - HALO_COLUMNS, columns);
#pragma unroll
        for (int box = 0; box < BOX_COUNT; box++) {
            u64 sum = 0;
            for (int k = -BOXES[box].rows / 2; k <= BOXES[box].rows / 2; k++) {
                int cell = clamped(row + k, rows) * columns + column;
                sum += BOXES[box].of_validity ? u64(seen.valid[cell]) << 38 : to_fixed(seen.disparity[cell]);
            }
            down[box][i] = to_fixed(mean_of(sum, BOXES[box].rows));
        }
    }
    __syncthreads();
    IN_BLOCK(i, columns - first < TILE_COLUMNS ? columns - first : TILE_COLUMNS) {
        float means[BOX_COUNT];
#pragma unroll
        for (int box = 0; box < BOX_COUNT; box++) {
            u64 sum = 0;
            for (int k = -BOXES[box].columns / 2; k <= BOXES[box].columns / 2; k++) sum += down[box][HALO_COLUMNS + i + k];
            means[box] = mean_of(sum, BOXES[box].columns);
        }
        const int cell = row * columns + first + i;
        float on = 0, off = 0;
        int on_scale = 0;
#pragma unroll
        for (int scale = 0; scale < BOX_COUNT / 4; scale++) {
            const int centre = 4 * scale, outer = centre + 2;  // of disparity; validity's box follows each
            const float few = BOXES[centre].rows * BOXES[centre].columns, many = BOXES[outer].rows * BOXES[outer].columns;
            float weight = means[outer + 1] * many - means[centre + 1] * few;
            float surround = weight > MIN_SURROUND_WEIGHT ? (means[outer] * many - means[centre] * few) / weight : 0.f;
            float contrast = seen.valid[cell] && weight > MIN_CONTRAST_WEIGHT ? seen.disparity[cell] - surround : 0.f;
            if (contrast > on) {
                on = contrast;
                on_scale = scale;
            }
            if (-contrast > off) off = -contrast;
            if (scale == 1) seen.surround[cell] = surround;
        }
        seen.on[cell] = on;
        seen.off[cell] = off;
        seen.on_scale[cell] = u8(on_scale);
        seen.hole[cell] = 1.f - means[BOX_COUNT - 1];
        if (cell == 0) {
            const Header* header = reinterpret_cast<const Header*>(upload);
            *seen.accepted = header->some_on_ray && !header->some_off_ray;
        }
    }
}

// ---- Clustering: union-find with atomics. A parent is never a later ray, so each root is its component's first ray.

struct Masked {
    const float* ranges;
    const u8* mask;
};

__device__ inline Masked masked_in(const u8* upload, int cells) {
    return {reinterpret_cast<const float*>(upload + HEADER_BYTES), upload + HEADER_BYTES + 4 * cells};
}

__device__ inline int root_of(const int* parents, int cell) {
    for (int parent; (parent = load_shared_word(parents + cell)) != cell;) cell = parent;
    return cell;
}

__device__ inline void unite(int* parents, int one, int other) {
    while (true) {
        one = root_of(parents, one);
        other = root_of(parents, other);
        if (one == other) return;
        int later = one > other ? one : other, earlier = one + other - later;
        int was = atomicMin(parents + later, earlier);
        if (was == later) return;
        one = was;  // another thread gave it a parent first, which must join too
        other = earlier;
    }
}

KERNEL start_sets(int cells, int* parents) {
    IN_GRID(cell, cells) parents[cell] = cell;
}

KERNEL join_rays(int rows, int columns, const u8* upload, int* parents) {
    const Masked rays = masked_in(upload, rows * columns);
    IN_GRID(cell, rows * columns) {
        if (!rays.mask[cell]) continue;
        const int row = cell / columns, column = cell % columns;
        for (int r = row < JOIN_ROWS ? 0 : row - JOIN_ROWS; r <= row; r++) {
            for (int c = column < JOIN_COLUMNS ? 0 : column - JOIN_COLUMNS; c <= column + JOIN_COLUMNS && c < columns; c++) {
                const int other = r * columns + c;
                if (other >= cell || !rays.mask[other]) continue;
                float here = rays.ranges[cell], there = rays.ranges[other];
                if (fabsf(here - there) <= JOIN_M + JOIN_SHARE * fminf(here, there)) unite(parents, cell, other);
            }
        }
    }
}

// A block for each row: how many roots lie in that row up to each cell.
KERNEL count_roots(int rows, int columns, const u8* upload, const int* parents, int* counts) {
    __shared__ u32 is_root[MOST_COLUMNS / 32];
    const u8* mask = masked_in(upload, rows * columns).mask;
    const int first = blockIdx.x * columns;
    IN_BLOCK(word, MOST_COLUMNS / 32) is_root[word] = 0;
    __syncthreads();
    IN_BLOCK(i, columns) {
        if (mask[first + i] && parents[first + i] == first + i) atomicOr(is_root + i / 32, 1u << i % 32);
    }
    __syncthreads();
    IN_BLOCK(i, columns) {
        int count = __popc(is_root[i / 32] << (31 - i % 32));
        for (int word = 0; word < i / 32; word++) count += __popc(is_root[word]);
        counts[first + i] = count;
    }
}

KERNEL number_rays(int rows, int columns, const u8* upload, const int* parents, const int* counts, u8* result) {
    const u8* mask = masked_in(upload, rows * columns).mask;
    IN_GRID(cell, rows * columns) {
        int label = 0;
        if (mask[cell]) {
            const int root = root_of(parents, cell);
            label = counts[root];
            for (int row = 1; row <= root / columns; row++) label += counts[row * columns - 1];
        }
        reinterpret_cast<int*>(result)[cell] = label;
        if (cell == 0) result[4 * rows * columns] = 1;  // the labels are final
    }
}
