// Each stage of the jobs as NPP calls, in every way that is competitive.
#pragma once

#include <cmath>
#include <cstring>

#include "cuda_support.cuh"

// Packed rows. An NV12 frame is described by its luma plane.
struct Shape {
    int width, height, channels, sample_bytes;

    int step() const { return width * channels * sample_bytes; }
    size_t pixels() const { return size_t(width) * height; }
    size_t bytes() const { return size_t(step()) * height; }
    NppiSize size() const { return {width, height}; }
    NppiRect rect() const { return {0, 0, width, height}; }
};

struct Way {
    std::string name;
    std::function<void(const uint8_t* in, uint8_t* out)> enqueue;
    // Overwrites its input, which then serves as its output.
    bool in_place = false;
};

struct Stage {
    Shape output;
    std::vector<Way> ways;
    // For a stage that leaves some pixels unwritten: what its output holds before the first frame.
    Bytes background = {};
};

using Numbers = std::vector<double>;
using Context = NppStreamContext;

// A struct, so that lambdas can capture the matrix by value.
struct Twist {
    Npp32f rows[3][4];
};

inline const Npp16u* words(const uint8_t* bytes) { return reinterpret_cast<const Npp16u*>(bytes); }
inline Npp16u* words(uint8_t* bytes) { return reinterpret_cast<Npp16u*>(bytes); }

inline Stage convert(Shape from, Context ctx) {
    const Shape to{from.width, from.height, 3, 1};
    // Limited-range BT.709. This call adds the last column to Y, U and V before it multiplies.
    const Twist bt709{{{1.164384f, 0, 1.792741f, -16},
                       {1.164384f, -0.213249f, -0.532909f, -128},
                       {1.164384f, 2.112402f, 0, -128}}};
    auto fixed = [=](const uint8_t* in, uint8_t* out) {
        const Npp8u* planes[] = {in, in + from.bytes()};
        CHECK(nppiNV12ToRGB_709CSC_8u_P2C3R_Ctx(planes, from.step(), out, to.step(), to.size(), ctx));
    };
    auto twisted = [=](const uint8_t* in, uint8_t* out) {
        const Npp8u* planes[] = {in, in + from.bytes()};
        int steps[] = {from.step(), from.step()};
        CHECK(nppiNV12ToRGB_8u_ColorTwist32f_P2C3R_Ctx(planes, steps, out, to.step(), to.size(), bt709.rows, ctx));
    };
    return {to, {{"NV12ToRGB_709CSC", fixed}, {"NV12ToRGB_ColorTwist32f", twisted}}};
}

// `gains` are those of the 2x2 Bayer cell, row by row.
inline Stage levels(Shape raw, int black, const Numbers& gains, Context ctx) {
    const int step = raw.step();
    const int fraction_bits = int(std::log2(65535 / *std::max_element(gains.begin(), gains.end())));
    std::vector<Npp16u> plane(raw.pixels());
    for (size_t i = 0; i < plane.size(); ++i) {
        plane[i] = Npp16u(std::lround(std::ldexp(gains[i / raw.width % 2 * 2 + i % 2], fraction_bits)));
    }
    const Npp16u* gain_plane = upload(plane);
    auto multiplied = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiSubC_16u_C1RSfs_Ctx(words(in), step, black, words(out), step, raw.size(), 0, ctx));
        CHECK(nppiMul_16u_C1IRSfs_Ctx(gain_plane, step, words(out), step, raw.size(), fraction_bits, ctx));
    };
    // The even rows and the odd rows are each a two-channel image, so two calls touch each pixel once.
    auto twisted = [=](const uint8_t* in, uint8_t* out) {
        for (int row = 0; row < 2; ++row) {
            const float left = gains[2 * row], right = gains[2 * row + 1];
            const Twist twist{{{left, 0, 0, -black * left}, {0, right, 0, -black * right}, {}}};
            CHECK(nppiColorTwist32f_16u_C2R_Ctx(words(in + row * step), 2 * step, words(out + row * step), 2 * step,
                                                {raw.width / 2, raw.height / 2}, twist.rows, ctx));
        }
    };
    return {raw, {{"SubC + Mul", multiplied}, {"2 ColorTwist32f_C2", twisted}}};
}

// NPP's only demosaic. It is bilinear for red and blue, and corrects green by them.
inline Stage demosaic(Shape raw, Context ctx) {
    const Shape to{raw.width, raw.height, 3, 2};
    auto interpolated = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiCFAToRGB_16u_C1C3R_Ctx(words(in), raw.step(), raw.size(), raw.rect(), words(out), to.step(),
                                         NPPI_BAYER_RGGB, NPPI_INTER_UNDEFINED, ctx));
    };
    return {to, {{"CFAToRGB", interpolated}}};
}

inline Stage color_matrix(Shape image, const Numbers& matrix, Context ctx) {
    Twist twist{};
    for (int i = 0; i < 9; ++i) twist.rows[i / 3][i % 3] = matrix.at(i);
    const int step = image.step();
    auto in_place = [=](const uint8_t*, uint8_t* out) {
        CHECK(nppiColorTwist32f_16u_C3IR_Ctx(words(out), step, image.size(), twist.rows, ctx));
    };
    auto copying = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiColorTwist32f_16u_C3R_Ctx(words(in), step, words(out), step, image.size(), twist.rows, ctx));
    };
    return {image, {{"ColorTwist32f in place", in_place, true}, {"ColorTwist32f", copying}}};
}

inline Stage gamma_curve(Shape from, const uint8_t* table, Context ctx) {
    const Shape to{from.width, from.height, from.channels, 1};
    // One table serves all channels, so the image goes in as one wide plane.
    auto palette = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiLUTPalette_16u8u_C1R_Ctx(words(in), from.step(), out, to.step(),
                                           {from.width * from.channels, from.height}, table, 16, ctx));
    };
    return {to, {{"LUTPalette_16u8u", palette}}};
}

// `maps` is a plane of x, then a plane of y.
inline Stage undistort(Shape image, const float* maps, Context ctx) {
    const int map_step = image.width * sizeof(float);
    auto remapped = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiRemap_8u_C3R_Ctx(in, image.size(), image.step(), image.rect(), maps, map_step, maps + image.pixels(),
                                   map_step, out, image.step(), image.size(), NPPI_INTER_LINEAR, ctx));
    };
    // Remap skips the pixels that map outside the source.
    return {image, {{"Remap", remapped}}, Bytes(image.bytes())};
}

// Gives the picture without its padding, which `tensor` writes once.
inline Stage letterbox(Shape from, NppiSize canvas, Context ctx) {
    const double fit = std::min(double(canvas.width) / from.width, double(canvas.height) / from.height);
    const Shape to{int(std::lround(from.width * fit)), int(std::lround(from.height * fit)), from.channels, 1};
    const double x_scale = double(to.width) / from.width, y_scale = double(to.height) / from.height;
    // nppiResize is no faster, and it does not sample at half-pixel centres.
    auto resized = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiResizeSqrPixel_8u_C3R_Ctx(in, from.size(), from.step(), from.rect(), out, to.step(), to.rect(),
                                            x_scale, y_scale, 0, 0, NPPI_INTER_LINEAR, ctx));
    };
    auto warped = [=](const uint8_t* in, uint8_t* out) {
        const double forward[2][3] = {{x_scale, 0, (x_scale - 1) / 2}, {0, y_scale, (y_scale - 1) / 2}};
        CHECK(nppiWarpAffine_8u_C3R_Ctx(in, from.size(), from.step(), from.rect(), out, to.step(), to.rect(), forward,
                                        NPPI_INTER_LINEAR, ctx));
    };
    return {to, {{"ResizeSqrPixel", resized}, {"WarpAffine", warped}}};
}

inline Stage tensor(Shape from, NppiSize canvas, int fill, const Numbers& mean, const Numbers& deviation, Context ctx) {
    const Shape plane{canvas.width, canvas.height, 1, sizeof(float)};
    const size_t corner = (canvas.height - from.height) / 2 * canvas.width + (canvas.width - from.width) / 2;
    auto picture = [=](uint8_t* out, int c) { return reinterpret_cast<float*>(out) + c * plane.pixels() + corner; };
    auto normalized = [=](int value, int c) { return float((value / 255.0 - mean.at(c)) / deviation.at(c)); };

    Bytes background(3 * plane.bytes());
    Twist twist{};
    for (int c = 0; c < 3; ++c) {
        const std::vector<float> padding(plane.pixels(), normalized(fill, c));
        std::memcpy(&background[c * plane.bytes()], padding.data(), plane.bytes());
        twist.rows[c][c] = 1 / (255 * deviation.at(c));
        twist.rows[c][3] = normalized(0, c);
    }

    const size_t pixels = from.pixels();
    uint8_t* bytes = allocate<uint8_t>(from.bytes());
    float* floats = allocate<float>(from.bytes());
    auto scaled = [=](const uint8_t* in, uint8_t* out) {
        Npp8u* planes[] = {bytes, bytes + pixels, bytes + 2 * pixels};
        CHECK(nppiCopy_8u_C3P3R_Ctx(in, from.step(), planes, from.width, from.size(), ctx));
        for (int c = 0; c < 3; ++c) {
            CHECK(nppiScale_8u32f_C1R_Ctx(planes[c], from.width, picture(out, c), plane.step(), from.size(),
                                          normalized(0, c), normalized(255, c), ctx));
        }
    };
    auto twisted = [=](const uint8_t* in, uint8_t* out) {
        const int step = from.step() * sizeof(float);
        float* targets[] = {picture(out, 0), picture(out, 1), picture(out, 2)};
        CHECK(nppiConvert_8u32f_C3R_Ctx(in, from.step(), floats, step, from.size(), ctx));
        CHECK(nppiColorTwist_32f_C3IR_Ctx(floats, step, from.size(), twist.rows, ctx));
        CHECK(nppiCopy_32f_C3P3R_Ctx(floats, step, targets, plane.step(), from.size(), ctx));
    };
    return {{canvas.width, 3 * canvas.height, 1, sizeof(float)},
            {{"Copy_C3P3 + 3 Scale_8u32f", scaled}, {"Convert_8u32f + ColorTwist + Copy_C3P3", twisted}},
            background};
}

// FilterGaussBorder is left out: its 5x5 weights are not binomial, and it is much slower than either of these.
inline Stage gaussian(Shape plane, Context ctx) {
    const int step = plane.step();
    const NppiSize size = plane.size();
    const std::vector<Npp32s> line{1, 4, 6, 4, 1};
    std::vector<float> square;
    for (int down : line) {
        for (int across : line) square.push_back(down * across / 256.0f);
    }
    const Npp32s* line_taps = upload(line);
    const float* square_taps = upload(square);
    uint8_t* blurred_rows = allocate<uint8_t>(plane.bytes());
    auto two_passes = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiFilterRowBorder_8u_C1R_Ctx(in, step, size, {0, 0}, blurred_rows, step, size, line_taps, 5, 2, 16,
                                             NPP_BORDER_REPLICATE, ctx));
        CHECK(nppiFilterColumnBorder_8u_C1R_Ctx(blurred_rows, step, size, {0, 0}, out, step, size, line_taps, 5, 2, 16,
                                                NPP_BORDER_REPLICATE, ctx));
    };
    auto one_pass = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiFilterBorder32f_8u_C1R_Ctx(in, step, size, {0, 0}, out, step, size, square_taps, {5, 5}, {2, 2},
                                             NPP_BORDER_REPLICATE, ctx));
    };
    return {plane, {{"FilterRowBorder + FilterColumnBorder", two_passes}, {"FilterBorder32f", one_pass}}};
}

inline Stage gradient(Shape from, Context ctx) {
    const Shape to{from.width, from.height, 1, sizeof(Npp16s)};
    const NppiSize size = from.size();
    // Null pointers leave out the x, y and angle planes.
    auto magnitude = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiGradientVectorSobelBorder_8u16s_C1R_Ctx(in, from.step(), size, {0, 0}, nullptr, 0, nullptr, 0,
                                                          reinterpret_cast<Npp16s*>(out), to.step(), nullptr, 0, size,
                                                          NPP_MASK_SIZE_3_X_3, nppiNormL1, NPP_BORDER_REPLICATE, ctx));
    };
    return {to, {{"GradientVectorSobelBorder", magnitude}}};
}

inline Stage threshold(Shape from, int above, Context ctx) {
    const Shape to{from.width, from.height, 1, 1};
    auto compared = [=](const uint8_t* in, uint8_t* out) {
        CHECK(nppiCompareC_16s_C1R_Ctx(reinterpret_cast<const Npp16s*>(in), from.step(), above, out, to.step(),
                                       to.size(), NPP_CMP_GREATER, ctx));
    };
    return {to, {{"CompareC", compared}}};
}

// The only kernel that is not NPP's. A plain copy is a floor, and cudaMemcpyAsync is not always the fastest one.
__global__ void copy_16_bytes(const uint4* __restrict__ in, uint4* __restrict__ out, unsigned count) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) out[index] = in[index];
}

inline Stage plain_copy(Shape luma, Context ctx) {
    const Shape frame{luma.width, luma.height * 3 / 2, 1, 1};
    if (frame.bytes() % sizeof(uint4)) throw std::runtime_error("the copy needs a frame of whole 16-byte words");
    auto driver = [=](const uint8_t* in, uint8_t* out) {
        CHECK(cudaMemcpyAsync(out, in, frame.bytes(), cudaMemcpyDeviceToDevice, ctx.hStream));
    };
    auto kernel = [=](const uint8_t* in, uint8_t* out) {
        const unsigned count = frame.bytes() / sizeof(uint4), block = 256;
        copy_16_bytes<<<(count + block - 1) / block, block, 0, ctx.hStream>>>(reinterpret_cast<const uint4*>(in),
                                                                              reinterpret_cast<uint4*>(out), count);
        CHECK(cudaGetLastError());
    };
    return {frame, {{"cudaMemcpyAsync", driver}, {"16-byte copy kernel", kernel}}};
}
