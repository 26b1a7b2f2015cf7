use std::fmt;

use planeflow::surface::Format;

const CODES: [(&[u8; 4], &str); 34] = [
    (b"NV12", "nv12"),
    (b"NV21", "nv21"),
    (b"YU12", "i420"),
    (b"YUYV", "yuyv"),
    (b"UYVY", "uyvy"),
    (b"GREY", "gray8"),
    (b"Y16 ", "gray16"),
    (b"RGB3", "rgb8"),
    (b"BGR3", "bgr8"),
    (b"AB24", "rgba8"),
    (b"RGGB", "bayer-rggb8"),
    (b"GRBG", "bayer-grbg8"),
    (b"GBRG", "bayer-gbrg8"),
    (b"BA81", "bayer-bggr8"),
    (b"RG10", "bayer-rggb10"),
    (b"BA10", "bayer-grbg10"),
    (b"GB10", "bayer-gbrg10"),
    (b"BG10", "bayer-bggr10"),
    (b"RG12", "bayer-rggb12"),
    (b"BA12", "bayer-grbg12"),
    (b"GB12", "bayer-gbrg12"),
    (b"BG12", "bayer-bggr12"),
    (b"pRAA", "bayer-rggb10p"),
    (b"pgAA", "bayer-grbg10p"),
    (b"pGAA", "bayer-gbrg10p"),
    (b"pBAA", "bayer-bggr10p"),
    (b"pRCC", "bayer-rggb12p"),
    (b"pgCC", "bayer-grbg12p"),
    (b"pGCC", "bayer-gbrg12p"),
    (b"pBCC", "bayer-bggr12p"),
    (b"RG16", "bayer-rggb16"),
    (b"GR16", "bayer-grbg16"),
    (b"GB16", "bayer-gbrg16"),
    (b"BYR2", "bayer-bggr16"),
];
const MJPEG: &[u8; 4] = b"MJPG";

/// What a camera's buffers hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Samples. A Bayer format has no shift here, since the driver does not say.
    Raw(Format),
    /// A JPEG picture each.
    Mjpeg,
}

impl Encoding {
    pub(super) fn of_code(code: u32) -> Option<Self> {
        let raw = || CODES.iter().find(|(known, _)| **known == code.to_le_bytes())?.1.parse().ok().map(Self::Raw);
        if code.to_le_bytes() == *MJPEG { Some(Self::Mjpeg) } else { raw() }
    }

    pub(super) fn code(self) -> Option<u32> {
        let Self::Raw(format) = self else { return Some(u32::from_le_bytes(*MJPEG)) };
        CODES.iter().find(|(_, name)| *name == format.to_string()).map(|(code, _)| u32::from_le_bytes(**code))
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Raw(format) = self { format.fmt(f) } else { f.pad("mjpeg") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_names_a_format_that_gives_it_back() {
        for code in CODES.iter().map(|(code, _)| *code).chain([MJPEG]).map(|code| u32::from_le_bytes(*code)) {
            assert_eq!(Encoding::of_code(code).and_then(Encoding::code), Some(code));
        }
    }
}
