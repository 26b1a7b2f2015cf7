// Stand-ins for a Jetson's GStreamer elements, on the buffers of surface.c.
//
// As NVIDIA's do, the converter drops the colorimetry, and the camera prints to standard output and can end its stream
// with no error, which it does after ARGUS_FRAMES. With ENCODER=absent the encoder fails to start, as on an Orin Nano.
// With TILES, the converter gives block-linear buffers whatever it is told.
#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>
#include <stdio.h>

#include "surface.h"

#define BOTH "video/x-raw(memory:NVMM), format={ NV12, I420 }; video/x-raw, format={ NV12, I420 }"

static void ignore(GObject* object, guint id, const GValue* value, GParamSpec* property) {}

static void add_pad(void* class, const char* name, GstPadDirection direction, const char* caps) {
    gst_element_class_add_pad_template(class, gst_pad_template_new(name, direction, GST_PAD_ALWAYS, gst_caps_from_string(caps)));
    gst_element_class_set_static_metadata(class, "Stand-in", "Video", "For tests", "planeflow");
}

typedef struct { GstBufferPool parent; GstVideoInfo info; } Pool;
typedef GstBufferPoolClass PoolClass;
G_DEFINE_TYPE(Pool, pool, GST_TYPE_BUFFER_POOL)

static GstFlowReturn allocate(GstBufferPool* pool, GstBuffer** buffer, GstBufferPoolAcquireParams* unused) {
    GstVideoInfo* info = &((Pool*)pool)->info;
    uint32_t color = GST_VIDEO_INFO_FORMAT(info) == GST_VIDEO_FORMAT_I420 ? 2 : 6;
    uint32_t parameters[32] = {0, info->width, info->height, 0, 0, color, !!getenv("TILES"), [10] = 0x1200, [19] = 0x1200};
    Surface* surface;
    NvBufSurfaceAllocate(&surface, 1, parameters);
    *buffer = gst_buffer_new_wrapped_full(0, surface, sizeof *surface, 0, sizeof *surface, surface,
                                          (GDestroyNotify)NvBufSurfaceDestroy);
    return GST_FLOW_OK;
}

static void pool_class_init(PoolClass* class) { class->alloc_buffer = allocate; }
static void pool_init(Pool* pool) {}

typedef struct { GstBaseTransform parent; GstVideoInfo info; gboolean is_nvmm[2]; guint buffers; GstBufferPool* pool; } Converter;
typedef GstBaseTransformClass ConverterClass;
G_DEFINE_TYPE(Converter, converter, GST_TYPE_BASE_TRANSFORM)

static GstCaps* either_memory(GstBaseTransform* element, GstPadDirection direction, GstCaps* caps, GstCaps* filter) {
    GstCaps* all = gst_caps_new_empty();
    for (guint i = 0; i < 2 * gst_caps_get_size(caps); ++i) {
        GstStructure* fields = gst_structure_copy(gst_caps_get_structure(caps, i / 2));
        gst_structure_remove_fields(fields, "colorimetry", "chroma-site", NULL);
        all = gst_caps_merge_structure_full(all, fields, gst_caps_features_from_string(i % 2 ? "memory:SystemMemory" : "memory:NVMM"));
    }
    return filter ? gst_caps_intersect_full(filter, all, GST_CAPS_INTERSECT_FIRST) : all;
}

static gboolean stop(GstBaseTransform* element) {
    Converter* self = (Converter*)element;
    if (self->pool) gst_buffer_pool_set_active(self->pool, FALSE);
    gst_clear_object(&self->pool);
    return TRUE;
}

static gboolean set_caps(GstBaseTransform* element, GstCaps* input, GstCaps* output) {
    Converter* self = (Converter*)element;
    GstCaps* both[2] = {input, output};
    for (int i = 0; i < 2; ++i) self->is_nvmm[i] = gst_caps_features_contains(gst_caps_get_features(both[i], 0), "memory:NVMM");
    stop(element);
    gst_video_info_from_caps(&self->info, input);
    self->pool = g_object_new(pool_get_type(), NULL);
    ((Pool*)self->pool)->info = self->info;
    GstStructure* settings = gst_buffer_pool_get_config(self->pool);
    gst_buffer_pool_config_set_params(settings, output, sizeof(Surface), 0, self->buffers);
    return gst_buffer_pool_set_config(self->pool, settings) && gst_buffer_pool_set_active(self->pool, TRUE);
}

static GstFlowReturn make_output(GstBaseTransform* element, GstBuffer* input, GstBuffer** output) {
    Converter* self = (Converter*)element;
    // Like the real one, it waits while all its buffers are held. It still heeds a stop.
    GstBufferPoolAcquireParams at_once = {.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT};
    if (!self->is_nvmm[1]) *output = gst_buffer_new_allocate(NULL, self->info.size, NULL);
    while (self->is_nvmm[1] && gst_buffer_pool_acquire_buffer(self->pool, output, &at_once) != GST_FLOW_OK) {
        if (GST_PAD_IS_FLUSHING(element->srcpad)) return GST_FLOW_FLUSHING;
        g_usleep(1000);
    }
    gst_buffer_copy_into(*output, input, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    return GST_FLOW_OK;
}

static GstFlowReturn convert(GstBaseTransform* element, GstBuffer* input, GstBuffer* output) {
    Converter* self = (Converter*)element;
    GstVideoInfo* info = &self->info;
    GstVideoMeta* padding = gst_buffer_get_video_meta(input);
    GstMapInfo from, to;
    gst_buffer_map(input, &from, GST_MAP_READ);
    gst_buffer_map(output, &to, GST_MAP_WRITE);
    if (self->is_nvmm[0] && from.size != sizeof(Surface)) abort();
    for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(info); ++plane) {
        guint width = GST_VIDEO_INFO_COMP_WIDTH(info, plane), height = GST_VIDEO_INFO_COMP_HEIGHT(info, plane);
        gsize bytes = info->stride[plane] * height;
        guint8* rows = g_malloc(bytes);
        if (self->is_nvmm[0]) NvBufSurface2Raw((Surface*)from.data, 0, plane, width, height, rows);
        for (guint y = 0; y < height && !self->is_nvmm[0]; ++y) {
            gsize start = padding ? padding->offset[plane] + y * padding->stride[plane] : info->offset[plane] + y * info->stride[plane];
            memcpy(rows + y * info->stride[plane], from.data + start, info->stride[plane]);
        }
        if (self->is_nvmm[1]) Raw2NvBufSurface(rows, 0, plane, width, height, (Surface*)to.data);
        else memcpy(to.data + info->offset[plane], rows, bytes);
        g_free(rows);
    }
    gst_buffer_unmap(input, &from);
    gst_buffer_unmap(output, &to);
    return GST_FLOW_OK;
}

static gboolean needs_no_pool(GstBaseTransform* element, GstQuery* query) { return TRUE; }

static void set_buffers(GObject* self, guint id, const GValue* value, GParamSpec* property) {
    ((Converter*)self)->buffers = g_value_get_uint(value);
}

static void converter_class_init(ConverterClass* class) {
    add_pad(class, "sink", GST_PAD_SINK, BOTH);
    add_pad(class, "src", GST_PAD_SRC, BOTH);
    class->transform_caps = either_memory;
    class->set_caps = set_caps;
    class->decide_allocation = needs_no_pool;
    class->prepare_output_buffer = make_output;
    class->transform = convert;
    class->stop = stop;
    G_OBJECT_CLASS(class)->set_property = set_buffers;
    g_object_class_install_property(G_OBJECT_CLASS(class), 1, g_param_spec_uint("output-buffers", "", "", 1, 99, 4, G_PARAM_WRITABLE));
}

static void converter_init(Converter* self) { self->buffers = 4; }

// Makes `self` a bin of these elements. The converter has another name in there, so that nobody sets it up.
static void fill(void* self, const char* description) {
    GstElement* inner = gst_parse_bin_from_description(description, TRUE, NULL);
    gst_bin_add(self, inner);
    for (GList* pad = inner->pads; pad; pad = pad->next)
        gst_element_add_pad(self, gst_ghost_pad_new(GST_PAD_NAME(pad->data), pad->data));
}

typedef GstBin Camera;
typedef GstBinClass CameraClass;
G_DEFINE_TYPE(Camera, camera, GST_TYPE_BIN)

static void camera_class_init(CameraClass* class) { add_pad(class, "src", GST_PAD_SRC, "video/x-raw(memory:NVMM)"); }

static void camera_init(Camera* self) {
    puts("GST_ARGUS: Creating output stream");
    fflush(stdout);
    g_autofree char* description = g_strdup_printf(
        "videotestsrc is-live=true num-buffers=%s pattern=solid-color foreground-color=0xffc81e1e"
        " ! video/x-raw,format=NV12,width=1280,height=720,colorimetry=bt601 ! innerconverter"
        " ! capsfilter caps=video/x-raw(memory:NVMM)", getenv("ARGUS_FRAMES") ?: "-1");
    fill(self, description);
}

typedef GstBin Encoder;
typedef GstBinClass EncoderClass;
G_DEFINE_TYPE(Encoder, encoder, GST_TYPE_BIN)

static GstStateChangeReturn open_encoder(GstElement* self, GstStateChange change) {
    if (getenv("ENCODER") && change == GST_STATE_CHANGE_NULL_TO_READY) return GST_STATE_CHANGE_FAILURE;
    return GST_ELEMENT_CLASS(encoder_parent_class)->change_state(self, change);
}

static void encoder_class_init(EncoderClass* class) {
    const char* names[] = {"control-rate", "bitrate", "profile", "insert-sps-pps", "insert-vui", "iframeinterval", "idrinterval"};
    add_pad(class, "sink", GST_PAD_SINK, "video/x-raw(memory:NVMM)");
    add_pad(class, "src", GST_PAD_SRC, "video/x-h264");
    GST_ELEMENT_CLASS(class)->change_state = open_encoder;
    G_OBJECT_CLASS(class)->set_property = ignore;
    for (guint i = 0; i < G_N_ELEMENTS(names); ++i)
        g_object_class_install_property(G_OBJECT_CLASS(class), i + 1, g_param_spec_string(names[i], "", "", "", G_PARAM_WRITABLE));
}

// It holds on to as many frames as HELD says before it reads one. Its streams can be told by their 3 slices.
static void encoder_init(Encoder* self) {
    g_autofree char* description = g_strdup_printf(
        "capsfilter caps=video/x-raw(memory:NVMM) ! queue min-threshold-buffers=%s max-size-time=0 ! innerconverter ! video/x-raw"
        " ! x264enc tune=zerolatency pass=quant quantizer=10 vbv-buf-capacity=0 key-int-max=15 sliced-threads=false threads=1 option-string=slices=3",
        getenv("HELD") ?: "0");
    fill(self, description);
}

static gboolean add_all(GstPlugin* plugin) {
    return gst_element_register(plugin, "nvvidconv", 0, converter_get_type()) &&
           gst_element_register(plugin, "innerconverter", 0, g_type_register_static_simple(converter_get_type(), "Inner", sizeof(ConverterClass), NULL, sizeof(Converter), NULL, 0)) &&
           gst_element_register(plugin, "nvarguscamerasrc", 0, camera_get_type()) &&
           gst_element_register(plugin, "nvv4l2h264enc", 0, encoder_get_type());
}

#define PACKAGE "planeflow"
GST_PLUGIN_DEFINE(1, 16, jetson, "Stand-ins", add_all, "1", "MIT/X11", "planeflow", "planeflow")
