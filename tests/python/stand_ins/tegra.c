// An IMX219 behind NVIDIA's CSI driver, for LD_PRELOAD. The "device" is a plain file, which keeps the controls from one
// process to the next, and then the buffers.
//
// Each frame is flat. Its level is the number in the file `scene` times the exposure in ms and the gain that the
// sensor had, which are those of LAG frames before. Every frame adds a line to `frames.txt`.
//
// JETPACK=5 has no G_PARM. USERPTR=absent, refused or ignored spoils capture into the caller's memory.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MODE, GAIN, EXPOSURE, RATE, BYPASS, OVERRIDE, STRIDE, CONTROLS };
enum { MODES = 3, BUFFERS = 8, SLOT = 1 << 20, HISTORY = 32 };
static const int64_t SECOND = 1000000000, COUNTER_AHEAD = 27 * 1000000000ll;
static const struct { unsigned width, height, fps; } modes[MODES] = {{328, 246, 21}, {192, 108, 30}, {128, 72, 60}};
static struct { unsigned id; const char* name; int type; int64_t least, most, usual; } controls[CONTROLS] = {
    {0x9a2008, "Sensor Mode", V4L2_CTRL_TYPE_INTEGER64, 0, MODES, 0},
    {0x9a2009, "Gain", V4L2_CTRL_TYPE_INTEGER64, 16, 170, 16},
    {0x9a200a, "Exposure", V4L2_CTRL_TYPE_INTEGER64, 13, 683709, 2495},
    {0x9a200b, "Frame Rate", V4L2_CTRL_TYPE_INTEGER64, 2000000, 21000000, 21000000},
    {0x9a2064, "Bypass Mode", V4L2_CTRL_TYPE_INTEGER_MENU, 0, 1, 1},
    {0x9a2065, "Override Enable", V4L2_CTRL_TYPE_INTEGER_MENU, 0, 1, 0},
    {0x9a206e, "Preferred Stride", V4L2_CTRL_TYPE_INTEGER, 0, 65535, 0},
};
static struct { int is_set, mode; unsigned code, width, height; int64_t values[CONTROLS]; }* kept;
static uint8_t* memory;
static struct { int is_queued; unsigned long address; } buffers[BUFFERS];
static unsigned owner, sequence, exposures;
static int is_streaming;
static int64_t next_frame, registers[CONTROLS], history[HISTORY][2];

static int is(const char* variable, const char* value) { return getenv(variable) && !strcmp(getenv(variable), value); }
static int fail(int error) { return errno = error, -1; }

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static unsigned pitch(void) { return kept->values[STRIDE] > 2 * kept->width ? kept->values[STRIDE] : 2 * kept->width; }

static void describe(struct v4l2_format* format) {
    format->fmt.pix = (struct v4l2_pix_format){kept->width, kept->height, kept->code, V4L2_FIELD_NONE, pitch(),
                                               pitch() * kept->height};
}

static void attach(int file) {
    if (ftruncate(file, (BUFFERS + 1) * SLOT)) abort();
    memory = mmap(0, (BUFFERS + 1) * SLOT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    kept = (void*)memory;
    if (kept->is_set++) return;
    for (int i = 0; i < CONTROLS; ++i) kept->values[i] = controls[i].usual;
    kept->code = is("SENSOR", "grey") ? V4L2_PIX_FMT_Y10 : V4L2_PIX_FMT_SRGGB10;
    kept->width = modes[0].width;
    kept->height = modes[0].height;
}

// The mode comes from the control, and any other size than that mode's is answered with the default one.
static void set_format(struct v4l2_format* format) {
    int mode = kept->mode = kept->values[MODE] % MODES;
    int is_its = format->fmt.pix.width == modes[mode].width && format->fmt.pix.height == modes[mode].height;
    kept->width = modes[is_its ? mode : 0].width;
    kept->height = modes[is_its ? mode : 0].height;
    int64_t most = modes[mode].fps * 1000000ll;
    if (kept->values[RATE] > most) kept->values[RATE] = most;
    describe(format);
}

static int exchange(struct v4l2_ext_control* control, int writes) {
    int i = 0;
    while (i < CONTROLS && controls[i].id != control->id) ++i;
    if (i == CONTROLS) return fail(EINVAL);
    int64_t value = controls[i].type == V4L2_CTRL_TYPE_INTEGER64 ? control->value64 : control->value;
    if (!writes) return control->value64 = kept->values[i], 0;
    // V4L2 skips a write of an unchanged value, and the sensor is off until it streams.
    if (value != kept->values[i] && is_streaming) registers[i] = value;
    return kept->values[i] = value, 0;
}

static void start(void) {
    int64_t own[CONTROLS] = {[GAIN] = 32, [EXPOSURE] = 10000, [RATE] = modes[kept->mode].fps * 1000000ll};
    memcpy(registers, kept->values[OVERRIDE] ? kept->values : own, sizeof registers);
    for (int i = 0; i < HISTORY; ++i) history[i][0] = registers[GAIN], history[i][1] = registers[EXPOSURE];
    is_streaming = 1;
    next_frame = now();
}

static int dequeue(struct v4l2_buffer* buffer) {
    if (now() < next_frame || kept->values[BYPASS]) return usleep(500), fail(EAGAIN);
    int64_t period = SECOND * 1000000 / registers[RATE], taken = next_frame;
    unsigned lag = getenv("LAG") ? atoi(getenv("LAG")) : 2, number = exposures++, index = sequence % BUFFERS;
    next_frame += period;
    history[(number + lag) % HISTORY][0] = registers[GAIN];
    history[(number + lag) % HISTORY][1] = registers[EXPOSURE];
    for (int tries = 0; tries < BUFFERS && !buffers[index].is_queued; ++tries) index = (index + 1) % BUFFERS;
    // A frame that finds no buffer leaves no gap in the sequence numbers.
    if (!buffers[index].is_queued || (getenv("MISSED") && number % 10 == 5)) return fail(EAGAIN);

    double scene = 10;
    FILE* file = fopen("scene", "r");
    if (file && fscanf(file, "%lf", &scene) != 1) abort();
    if (file) fclose(file);
    int64_t gain = history[number % HISTORY][0], exposure = history[number % HISTORY][1];
    double lit = scene * (exposure * 1000 < period ? exposure / 1e3 : period / 1e6) * gain / 16;
    unsigned level = lit > 1023 ? 1023 : lit + 0.5;
    uint8_t* pixels = owner == V4L2_MEMORY_USERPTR && !is("USERPTR", "ignored") ? (uint8_t*)buffers[index].address
                                                                               : memory + (index + 1) * SLOT;
    for (unsigned at = 0; at < pitch() * kept->height / 2; ++at) ((uint16_t*)pixels)[at] = level << 6 | (at % 5);
    file = fopen("frames.txt", "a");
    fprintf(file, "%u %ld %ld %ld %u\n", level, gain, exposure, registers[RATE], owner);
    fclose(file);

    int is_whole = kept->width == modes[kept->mode].width && pitch() % 64 == 0;
    buffers[index].is_queued = 0;
    buffer->index = index;
    buffer->sequence = sequence++;
    buffer->bytesused = pitch() * kept->height;
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC | (is_whole ? 0 : V4L2_BUF_FLAG_ERROR);
    buffer->timestamp = (struct timeval){(taken + COUNTER_AHEAD) / SECOND, (taken + COUNTER_AHEAD) % SECOND / 1000};
    return 0;
}

static int query_control(struct v4l2_query_ext_ctrl* query) {
    controls[RATE].most = modes[kept->mode].fps * 1000000ll;
    for (int i = 0; i < CONTROLS; ++i) {
        if (controls[i].id <= (query->id & ~V4L2_CTRL_FLAG_NEXT_CTRL)) continue;
        *query = (struct v4l2_query_ext_ctrl){controls[i].id, controls[i].type, "", controls[i].least,
                                              controls[i].most, 1, controls[i].usual};
        strcpy(query->name, controls[i].name);
        return 0;
    }
    return fail(EINVAL);
}

static int list_interval(struct v4l2_frmivalenum* entry) {
    for (int i = 0; i < MODES && !entry->index; ++i) {
        if (modes[i].width != entry->width) continue;
        entry->type = V4L2_FRMIVAL_TYPE_DISCRETE;
        entry->discrete = (struct v4l2_fract){1, modes[i].fps};
        return 0;
    }
    return fail(EINVAL);
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    if (_IOC_TYPE(request) != 'V') return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(file, request, argument);
    if (!kept) attach(file);
    struct v4l2_buffer* buffer = argument;
    struct v4l2_frmsizeenum* size = argument;
    struct v4l2_requestbuffers* wanted = argument;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability*)argument = (struct v4l2_capability){
            "tegra-video", "vi-output, imx219 9-0010", .device_caps = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_ENUM_FMT:
        ((struct v4l2_fmtdesc*)argument)->pixelformat = kept->code;
        return ((struct v4l2_fmtdesc*)argument)->index ? fail(EINVAL) : 0;
    case VIDIOC_ENUM_FRAMESIZES:
        if (size->index >= MODES || size->pixel_format != kept->code) return fail(EINVAL);
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete = (struct v4l2_frmsize_discrete){modes[size->index].width, modes[size->index].height};
        return 0;
    case VIDIOC_ENUM_FRAMEINTERVALS: return list_interval(argument);
    case VIDIOC_G_FMT: return describe(argument), 0;
    case VIDIOC_S_FMT: return set_format(argument), 0;
    case VIDIOC_G_PARM:
    case VIDIOC_S_PARM:
        ((struct v4l2_streamparm*)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, modes[kept->mode].fps};
        return is("JETPACK", "5") ? fail(ENOTTY) : 0;
    case VIDIOC_QUERY_EXT_CTRL: return query_control(argument);
    case VIDIOC_G_EXT_CTRLS: return exchange(((struct v4l2_ext_controls*)argument)->controls, 0);
    case VIDIOC_S_EXT_CTRLS: return exchange(((struct v4l2_ext_controls*)argument)->controls, 1);
    case VIDIOC_REQBUFS:
        if (wanted->memory == V4L2_MEMORY_USERPTR && is("USERPTR", "absent")) return fail(EINVAL);
        owner = wanted->memory;
        memset(buffers, 0, sizeof buffers);
        return is_streaming ? fail(EBUSY) : 0;
    case VIDIOC_QUERYBUF:
        buffer->length = pitch() * kept->height;
        buffer->m.offset = (buffer->index + 1) * SLOT;
        return 0;
    case VIDIOC_QBUF:
        if (buffer->memory != owner) return fail(EINVAL);
        if (owner == V4L2_MEMORY_USERPTR && (is("USERPTR", "refused") || buffer->m.userptr % 4096)) return fail(EFAULT);
        buffers[buffer->index].address = buffer->m.userptr;
        buffers[buffer->index].is_queued = 1;
        return 0;
    case VIDIOC_DQBUF: return dequeue(buffer);
    case VIDIOC_STREAMON: return start(), 0;
    case VIDIOC_STREAMOFF: return is_streaming = 0;
    default: return fail(ENOTTY);
    }
}
