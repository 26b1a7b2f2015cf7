// As head.rs, whose types these are.

struct View {
    u32 first, row, column;

    __device__ bool is_there() const { return first != 0xffffffffu; }
    __device__ float at(const float* floats, u32 index, u32 number) const {
        return floats[first + index * row + number * column];
    }
};

enum { BEST, GIVEN, SOFTMAX, SIGMOID };
enum { CENTRE_AND_SIZE, CORNERS, SWAPPED_CORNERS, CELLS };
enum { PIXELS, SMALL, EITHER };
enum { NO_EXTRA, KEYPOINTS, ANGLE, WEIGHTS, MAP };
enum { NO_FAULT, UNITS_FAULT, SCORING_FAULT, SCORE_FAULT, CLASS_FAULT };

struct Head {
    double scale[2], size[2], source_size[2];
    View boxes, scores, objectness, label, picture, limit, extras, maps;
    u32 count, columns, first_class, slot, scoring, form, units, extra, extra_shape[2], map_size[2];
    u32 mask_side, capacity, workspace[2];
    float mask_level, large, threshold;
    u32 unused;
};

// It is zeros when a frame starts.
struct Survey {
    u32 found, has_large, odd_rows, has_odd_class;
};

struct Candidate {
    float score;
    u32 index, label;
};

struct Work {
    const Head& head;
    Survey& survey;
    const double* geometry;
    Candidate *best, *found;
    const float* floats;

    __device__ Work(const Surfaces& s)
        : head(*(const Head*)s.workspace),
          survey(*(Survey*)(s.workspace + sizeof(Head))),
          geometry((const double*)(s.workspace + sizeof(Head) + sizeof(Survey))),
          best((Candidate*)(s.workspace + head.workspace[0])),
          found((Candidate*)(s.workspace + head.workspace[1])),
          floats((const float*)s.input(0).start) {}

    __device__ bool is_large(u32 index) const {
        bool is_large = false;
        for (u32 column = 0; column < 4; column++) {
            const float size = fabsf(head.boxes.at(floats, index, column));
            is_large |= size > head.large && isfinite(size);
        }
        return is_large;
    }

    // They arrive in any order, and `rank` sorts them.
    __device__ void offer(u32 index, u32 label, float score) const {
        if (score > head.threshold) found[atomicAdd(&survey.found, 1)] = {score, index, label};
    }

    // The first of a box's largest scores in those columns, each times `factor`.
    __device__ Candidate largest(u32 index, u32 first, u32 end, float factor) const {
        const View scores = head.scores;
        Candidate most = {__uint_as_float(0xff800000u), index, first};
#pragma unroll 16
        for (u32 column = first; column < end; column++) {
            const float score = scores.at(floats, index, column) * factor;
            if (score > most.score) most = {score, index, column};
        }
        return most;
    }

    __device__ bool are_odd(u32 index, Candidate most) const {
        bool are_within = true, differ = false;
        for (u32 column = 0; column < head.columns; column++) {
            const float logit = head.scores.at(floats, index, column);
            are_within &= logit >= 0 && logit <= 1;
            differ |= logit < most.score;
        }
        const bool is_last = most.label + 1 == head.columns;
        if (are_within && differ) return true;
        return head.scoring == SOFTMAX ? most.score < 0 && !is_last : most.score > 4.6f && is_last && head.columns > 1;
    }

    __device__ u32 fault() const {
        if (2 * survey.odd_rows > head.count) return SCORING_FAULT;
        if (survey.found == 0) return NO_FAULT;
        if (head.units == PIXELS ? !survey.has_large : head.units == SMALL && is_large(best[0].index)) return UNITS_FAULT;
        if (survey.has_odd_class) return CLASS_FAULT;
        return best[0].score > 1.001f ? SCORE_FAULT : NO_FAULT;
    }

    __device__ Edges edges(u32 index) const {
        double x = head.boxes.at(floats, index, 0), y = head.boxes.at(floats, index, 1);
        double width = head.boxes.at(floats, index, 2), height = head.boxes.at(floats, index, 3);
        if (head.form == CELLS) {
            u32 stride = 8, columns;
            for (;; stride *= 2) {
                columns = ((u32)head.size[0] + stride - 1) / stride;
                const u32 all = columns * (((u32)head.size[1] + stride - 1) / stride);
                if (index < all) break;
                index -= all;
            }
            x = (index % columns + x) * stride;
            y = (index / columns + y) * stride;
            width = (double)exact_exp((float)width) * stride;
            height = (double)exact_exp((float)height) * stride;
        }
        Edges box = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
        if (head.form == CORNERS) box = {x, y, width, height};
        if (head.form == SWAPPED_CORNERS) box = {y, x, height, width};
        const double* scale = head.units == EITHER && !survey.has_large ? head.size : head.scale;
        return {box.left * scale[0], box.top * scale[1], box.right * scale[0], box.bottom * scale[1]};
    }
};

// A thread for each box.
extern "C" __global__ void find(const Surfaces s) {
    const Work work(s);
    const Head& head = work.head;
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= head.count || (head.limit.is_there() && !((float)index < head.limit.at(work.floats, 0, 0)))) return;
    if (head.picture.is_there() && head.picture.at(work.floats, index, 0) != (float)head.slot) return;
    const bool is_large = head.units != SMALL && work.is_large(index);
    if (head.scoring == BEST) {
        const float object = head.objectness.is_there() ? head.objectness.at(work.floats, index, 0) : 1;
        if (object > head.threshold) {
            const Candidate most = work.largest(index, head.first_class, head.columns, object);
            work.offer(index, most.label, most.score);
        }
    } else if (head.scoring == GIVEN) {
        const float score = head.scores.at(work.floats, index, 0), label = head.label.at(work.floats, index, 0);
        const bool is_class = label >= 0 && label <= 16777215.0f && label == truncf(label);
        if (score > head.threshold && !is_class) work.survey.has_odd_class = 1;
        work.offer(index, __float2uint_rz(label), score);
    } else {
        const Candidate most = work.largest(index, 0, head.columns, 1);
        if (work.are_odd(index, most)) atomicAdd(&work.survey.odd_rows, 1);
        const float shift = fmaxf(most.score, -3.40282347e38f);
        float total = 0;
        for (u32 column = 0; column < head.columns; column++) {
            const float logit = head.scores.at(work.floats, index, column);
            if (head.scoring == SIGMOID) work.offer(index, column, sigmoid(logit));
            else total += exact_exp(logit - shift);
        }
        if (head.scoring == SOFTMAX) {
            const Candidate object = work.largest(index, 0, head.columns - 1, 1);
            work.offer(index, object.label, exact_exp(object.score - shift) / total);
        }
    }
    if (is_large) work.survey.has_large = 1;
}

// A warp for each candidate counts the better ones, which gives its place. Most soon find that they have none.
extern "C" __global__ void rank(const Surfaces s) {
    const Work work(s);
    const u32 found = work.survey.found, capacity = work.head.capacity, lane = threadIdx.x % 32;
    for (u32 at = (blockIdx.x * blockDim.x + threadIdx.x) / 32; at < found; at += gridDim.x * blockDim.x / 32) {
        const Candidate own = work.found[at];
        u32 place = 0;
        for (u32 first = 0; first < found && place < capacity; first += 128) {
#pragma unroll
            for (u32 step = 0; step < 128; step += 32) {
                const Candidate other = first + step + lane < found ? work.found[first + step + lane] : own;
                const bool is_earlier = other.index != own.index ? other.index < own.index : other.label < own.label;
                place += __popc(__ballot_sync(~0u, other.score != own.score ? other.score > own.score : is_earlier));
            }
        }
        if (lane == 0 && place < capacity) work.best[place] = own;
    }
}
