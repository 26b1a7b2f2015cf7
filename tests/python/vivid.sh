#!/bin/busybox sh
# The whole life of the virtual machine of test_v4l2.py. Each case leaves NAME.log, NAME.code and its outputs in /out.
/bin/busybox --install -s /bin
mount -t devtmpfs none /dev
mount -t proc none /proc
for module in /modules/*; do
    case $module in
    *vivid*) insmod "$module" n_devs=4 multiplanar=1,2,1,2 node_types=1,1,1,1 ;;
    *) insmod "$module" ;;
    esac
done
cd /out

# A source table: its name, the device's number, and more keys.
camera() {
    printf "[[source]]\nname = '%s'\nuri = 'v4l2:/dev/video%s'\n%b\n" "$1" "$2" "$3"
}
sink() {
    printf "[[sink]]\nname = '%s-sink'\nuri = '%s'\n" "$1" "$2"
}
# Runs NAME.toml.
run() {
    name=$1
    shift
    planeflow run "$name.toml" --engine cpu "$@" 2>"$name.log"
    echo $? >"$name.code"
}
control() {
    planeflow cameras "/dev/video$1" --set "$2"
}
# Waits until the run that was just started is streaming, and then for a second.
streaming() {
    until grep -q /dev/video /proc/"$(pidof planeflow)"/maps; do sleep 0.1; done 2>/dev/null
    sleep 1
}
stop() {
    killall -INT planeflow
    wait
}
BARS="size = [320, 180]\nfps = 30\ncontrols = { test_pattern = 1, osd_text_mode = 2 }"

planeflow cameras >cameras.txt
planeflow cameras /dev/video0 >controls.txt

for device in 0 1; do
    for format in yuyv uyvy nv12 gray8 bayer-rggb8 bayer-gbrg10 bayer-bggr12; do
        case $format in
        bayer*) stages="[[stage]]\nop = 'levels'\n[[stage]]\nop = 'demosaic'" ;;
        *) stages= ;;
        esac
        {
            camera eye $device "format = '$format'\n$BARS"
            printf "%b\n[[stage]]\nop = 'convert'\nformat = 'rgb8'\n" "$stages"
            sink eye "$format-$device.npy"
        } >"$format-$device.toml"
        run "$format-$device" --frames 2
    done
done

for device in 0 1; do
    for zero_copy in true false; do
        { camera eye $device "format = 'nv12'\n$BARS\nzero_copy = $zero_copy" && sink eye "$zero_copy-$device.raw"; } >"$zero_copy-$device.toml"
        run "$zero_copy-$device" --frames 12
    done
done

printf "[[source]]\nuri = 'gst:videotestsrc'\n[[sink]]\nuri = 'null:'\n" >no-gstreamer.toml
run no-gstreamer

for refusal in "size:size = [333, 222]" "rate:size = [320, 180]\nfps = 17" "control:controls = { brightness = 999 }"; do
    { camera eye 0 "${refusal#*:}" && sink eye null:; } >"wrong-${refusal%%:*}.toml"
    run "wrong-${refusal%%:*}"
done

# The counter wraps after 128 frames, and the clock is set off by years.
{ camera eye 0 "format = 'gray8'\nsize = [320, 180]\nfps = 60" && sink eye null:; } >wrap.toml
control 0 wrap_sequence_number=1 && control 0 wrap_timestamp=2
run wrap --frames 160 --profile wrap
control 0 wrap_sequence_number=0 && control 0 wrap_timestamp=0

{ camera eye 0 "format = 'gray8'\n$BARS\nreconnect = true" && sink eye null:; } >faults.toml
run faults --profile faults &
streaming
control 0 percentage_of_dropped_buffers=50 && sleep 2 && control 0 percentage_of_dropped_buffers=0
control 0 inject_v4l2_buf_flag_error=1 && sleep 0.5
control 0 inject_fatal_streaming_error=1
until grep -q "is back" faults.log; do sleep 0.1; done
stop

for device in 0 1 2 3; do
    camera "eye$device" $device "format = 'gray8'\nsize = [320, 180]\nfps = 15\nreconnect = true" && sink "eye$device" null:
done >unplug.toml
run unplug --profile unplug &
streaming
# The camera stays away for as long as anyone has it open.
{ control 2 disconnect=1 && sleep 2; } 3</dev/video2
until grep -q "is back" unplug.log; do sleep 0.1; done
sleep 1
stop

{ camera eye 0 "format = 'gray8'\n$BARS" && sink eye lost.npy; } >lost.toml
run lost --profile lost &
streaming
control 0 disconnect=1
wait

rm -f ./*/report.html ./*/trace.json
stty -F /dev/ttyS1 raw
tar cz . >/dev/ttyS1
poweroff -f
