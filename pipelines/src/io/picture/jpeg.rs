//! Whether a JPEG picture is whole.
//!
//! Our decoder paints over damage and says nothing, even in its strict mode. libjpeg tells of it, so it reads the
//! picture's codes too.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mozjpeg::Decompress;
use mozjpeg_sys as ffi;

/// Many USB cameras leave a few stray bytes before a marker.
const MOST_STRAY_BYTES: u32 = 8;
const END: u32 = 0xD9;

/// The bytes of the first picture in `file`, unless that lacks its end.
fn first_picture(file: &[u8]) -> Option<&[u8]> {
    let mut at = 0;
    loop {
        at += memchr::memchr(0xFF, file.get(at..)?)?;
        at += match file[at..] {
            [0xFF, 0xD9, ..] => return Some(&file[..at + 2]),
            // A segment is skipped whole, since it may hold a thumbnail with an end marker of its own.
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => 1,
        };
    }
}

thread_local! {
    /// The zeros before the end of the picture that is being checked, with which some cameras fill their buffers.
    static PADDING: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

extern "C-unwind" fn give_up(_: &mut ffi::jpeg_common_struct) {
    // Unlike a panic, this prints nothing.
    resume_unwind(Box::new(()));
}

extern "C-unwind" fn judge(decoder: &mut ffi::jpeg_common_struct, _level: c_int) {
    // SAFETY: libjpeg calls this through the very manager, which outlives the decoder.
    let manager = unsafe { &*decoder.err };
    let [count, marker, ..] = manager.msg_parm._bindgen_data_;
    let is_damage = match manager.msg_code as ffi::J_MESSAGE_CODE {
        // Between the headers, stray bytes spoil no pixel.
        ffi::JWRN_EXTRANEOUS_DATA if marker == END => count > MOST_STRAY_BYTES + PADDING.get(),
        ffi::JWRN_EXTRANEOUS_DATA => count > MOST_STRAY_BYTES && decoder.global_state > IN_HEADER,
        ffi::JWRN_HIT_MARKER | ffi::JWRN_HUFF_BAD_CODE | ffi::JWRN_MUST_RESYNC | ffi::JWRN_JPEG_EOF => true,
        ffi::JWRN_BOGUS_PROGRESSION => true,
        _ => false,
    };
    if is_damage {
        give_up(decoder);
    }
}

/// libjpeg's state until it comes to the first scan.
const IN_HEADER: c_int = 201;

fn has_sound_codes(picture: &[u8]) -> bool {
    PADDING.set(picture[..picture.len() - 2].iter().rev().take_while(|&&byte| byte == 0).count() as u32);
    // SAFETY: the manager is plain data, which `jpeg_std_error` fills.
    let mut manager = unsafe {
        let mut manager = std::mem::zeroed();
        ffi::jpeg_std_error(&mut manager);
        manager
    };
    manager.error_exit = Some(give_up);
    manager.emit_message = Some(judge);
    let read = || {
        let mut decoder = Decompress::builder().with_err(manager).from_mem(picture)?;
        // An eighth of the size needs no transform.
        decoder.scale(1);
        let colors = match decoder.color_space() {
            ffi::J_COLOR_SPACE::JCS_YCbCr => ffi::J_COLOR_SPACE::JCS_GRAYSCALE,
            own => own,
        };
        let mut started = decoder.to_colorspace(colors)?;
        started.read_scanlines::<u8>()?;
        started.finish()
    };
    matches!(catch_unwind(AssertUnwindSafe(read)), Ok(Ok(())))
}

/// Says what is wrong with the picture in `file`, if anything is.
pub(super) fn fault(file: &[u8]) -> Option<&'static str> {
    let Some(picture) = first_picture(file) else { return Some("it ends early, so it was cut short") };
    // A phone's trailer of depth or gain maps is announced by a segment of the Multi-Picture Format.
    let has_trailer = memchr::memmem::find(picture, b"MPF\0").is_some();
    if file[picture.len()..].starts_with(b"\xFF\xD8\xFF") && !has_trailer {
        return Some("it holds several pictures, which are read if its name ends in .mjpeg");
    }
    (!has_sound_codes(picture)).then_some("it is damaged: its codes do not fill the picture exactly")
}
