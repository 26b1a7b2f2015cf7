// Times one job with NPP and prints JSON. npp_peer.py builds this program and writes its arguments from a job file:
//
//     npp_peer FORMAT=WIDTH,HEIGHT [STAGE[=NUMBERS or FILE]]...
//
// With no arguments it prints the device and the library versions.

#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>

#include "npp_stages.cuh"

constexpr int min_graph_frames = 64;
constexpr int output_buffers = 4;

struct Argument {
    std::string name, value;

    explicit Argument(const std::string& text) : name(text.substr(0, text.find('='))) {
        if (name.size() < text.size()) value = text.substr(name.size() + 1);
    }

    Numbers numbers(size_t count) const {
        Numbers parsed;
        std::istringstream items(value);
        for (std::string item; std::getline(items, item, ',');) parsed.push_back(std::stod(item));
        if (parsed.size() != count) throw std::runtime_error(name + " takes " + std::to_string(count) + " numbers");
        return parsed;
    }

    const uint8_t* uploaded_file(size_t size) const {
        std::ifstream file(value, std::ios::binary);
        Bytes content(size);
        if (!file.read(reinterpret_cast<char*>(content.data()), size) || file.peek() != EOF) {
            throw std::runtime_error(name + " takes a file of " + std::to_string(size) + " bytes");
        }
        return upload(content);
    }
};

struct Source {
    Shape shape;
    size_t frame_bytes;
    std::vector<uint8_t*> frames;
};

// Twice the L2 cache of frames, so that each is read from memory.
Source random_source(const Argument& format, size_t cache_bytes) {
    const bool raw = format.name == "bayer-rggb10", nv12 = format.name == "nv12";
    if (!raw && !nv12 && format.name != "gray8") throw std::runtime_error("unknown format " + format.name);
    const Numbers size = format.numbers(2);
    const Shape shape{int(size[0]), int(size[1]), 1, raw ? 2 : 1};
    Source source{shape, nv12 ? shape.bytes() * 3 / 2 : shape.bytes(), {}};

    const uint64_t mask = raw ? 0x03ff03ff03ff03ff : ~uint64_t(0);
    std::mt19937_64 random;
    std::vector<uint64_t> noise((source.frame_bytes + 7) / 8);
    while (source.frames.size() * source.frame_bytes < 2 * cache_bytes) {
        for (uint64_t& word : noise) word = random() & mask;
        source.frames.push_back(reinterpret_cast<uint8_t*>(upload(noise)));
    }
    return source;
}

std::vector<Stage> build_stages(Shape shape, const std::vector<Argument>& arguments, Context ctx) {
    NppiSize canvas{};
    int fill = 0;
    auto build = [&](const Argument& stage) {
        if (stage.name == "convert") return convert(shape, ctx);
        if (stage.name == "levels") {
            const Numbers n = stage.numbers(5);
            return levels(shape, int(n[0]), {n[1], n[2], n[3], n[4]}, ctx);
        }
        if (stage.name == "demosaic") return demosaic(shape, ctx);
        if (stage.name == "color-matrix") return color_matrix(shape, stage.numbers(9), ctx);
        if (stage.name == "gamma") return gamma_curve(shape, stage.uploaded_file(65536), ctx);
        if (stage.name == "undistort") {
            const uint8_t* maps = stage.uploaded_file(2 * shape.pixels() * sizeof(float));
            return undistort(shape, reinterpret_cast<const float*>(maps), ctx);
        }
        if (stage.name == "letterbox") {
            const Numbers n = stage.numbers(3);
            canvas = {int(n[0]), int(n[1])};
            fill = int(n[2]);
            return letterbox(shape, canvas, ctx);
        }
        if (stage.name == "tensor") {
            if (!canvas.width) throw std::runtime_error("tensor needs a letterbox before it");
            const Numbers n = stage.numbers(6);
            return tensor(shape, canvas, fill, {n[0], n[1], n[2]}, {n[3], n[4], n[5]}, ctx);
        }
        if (stage.name == "gaussian") return gaussian(shape, ctx);
        if (stage.name == "gradient") return gradient(shape, ctx);
        if (stage.name == "threshold") return threshold(shape, int(stage.numbers(1)[0]), ctx);
        if (stage.name == "layout") return plain_copy(shape, ctx);
        throw std::runtime_error("unknown stage " + stage.name);
    };
    std::vector<Stage> stages;
    for (const Argument& argument : arguments) {
        stages.push_back(build(argument));
        shape = stages.back().output;
    }
    return stages;
}

// Intermediates take turns in two buffers where they can, which keeps more of the chain in the L2 cache.
class Buffers {
public:
    explicit Buffers(const std::vector<Stage>& stages) {
        size_t largest = 0;
        for (const Stage& stage : stages) {
            largest = std::max(largest, stage.output.bytes());
            own_.push_back(stage.background.empty() ? nullptr : upload(stage.background));
        }
        for (uint8_t*& buffer : shared_) buffer = allocate<uint8_t>(largest);
        const Stage& last = stages.back();
        for (uint8_t*& buffer : outputs_) {
            buffer = last.background.empty() ? allocate<uint8_t>(last.output.bytes()) : upload(last.background);
        }
    }

    uint8_t* output_of(size_t stage, int frame, const uint8_t* in) const {
        if (stage + 1 == own_.size()) return outputs_[frame % output_buffers];
        return own_[stage] ? own_[stage] : shared_[in == shared_[0]];
    }

private:
    std::vector<uint8_t*> own_;
    uint8_t* shared_[2];
    uint8_t* outputs_[output_buffers];
};

struct Timing {
    double median_us;
    std::vector<Way> ways;
};

// Tries the ways of one stage after another, always timing the whole chain, since a stage's speed depends on what
// its neighbours leave in the cache.
Timing time_fastest(const Source& source, const std::vector<Stage>& stages, cudaStream_t stream) {
    const Buffers buffers(stages);
    // Whole rotations, so that a replay does not start on an input that the last one just read.
    const int inputs = source.frames.size();
    const int frames = (min_graph_frames + inputs - 1) / inputs * inputs;
    auto time = [&](const std::vector<Way>& ways) {
        auto enqueue_frame = [&](int frame) {
            uint8_t* in = source.frames[frame % inputs];
            for (size_t i = 0; i < ways.size(); ++i) {
                uint8_t* out = ways[i].in_place ? in : buffers.output_of(i, frame, in);
                ways[i].enqueue(in, out);
                in = out;
            }
        };
        return Timing{median_frame_us(stream, frames, enqueue_frame), ways};
    };

    std::vector<Way> first_ways;
    for (const Stage& stage : stages) first_ways.push_back(stage.ways[0]);
    Timing best = time(first_ways);
    for (size_t i = 0; i < stages.size(); ++i) {
        for (size_t other = 1; other < stages[i].ways.size(); ++other) {
            std::vector<Way> ways = best.ways;
            ways[i] = stages[i].ways[other];
            const Timing trial = time(ways);
            if (trial.median_us < best.median_us) best = trial;
        }
    }
    return best;
}

void print_versions(const cudaDeviceProp& device) {
    int runtime;
    CHECK(cudaRuntimeGetVersion(&runtime));
    const NppLibraryVersion* npp = nppGetLibVersion();
    std::printf("{\"device\": \"%s\", \"npp\": \"%d.%d.%d\", \"cuda\": \"%d.%d\"}\n", device.name, npp->major,
                npp->minor, npp->build, runtime / 1000, runtime % 1000 / 10);
}

void print_timing(const Timing& timing) {
    std::string calls;
    for (const Way& way : timing.ways) calls += (calls.empty() ? "\"" : ", \"") + way.name + "\"";
    std::printf("{\"median_us\": %.3f, \"calls\": [%s]}\n", timing.median_us, calls.c_str());
}

int main(int argc, char** argv) try {
    int device_id;
    cudaDeviceProp device;
    CHECK(cudaGetDevice(&device_id));
    CHECK(cudaGetDeviceProperties(&device, device_id));
    if (argc == 1) {
        print_versions(device);
        return 0;
    }
    if (argc == 2) throw std::runtime_error("a job needs at least one stage");

    const Context ctx = create_stream_context(device_id, device);
    const Source source = random_source(Argument(argv[1]), device.l2CacheSize);
    const std::vector<Argument> stages(argv + 2, argv + argc);
    print_timing(time_fastest(source, build_stages(source.shape, stages, ctx), ctx.hStream));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "npp_peer: %s\n", error.what());
    return 1;
}
