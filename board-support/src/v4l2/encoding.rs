use std::fmt;

use planeflow::Size;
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
/// Those that are no format of ours. A camera that has several for one format is asked for the first.
const OTHERS: [(&[u8; 4], Encoding, &str); 6] = [
    (b"MJPG", Encoding::Mjpeg, "mjpeg"),
    (b"Y12 ", Encoding::Gray(12), "gray16 (12 bits)"),
    (b"Y10 ", Encoding::Gray(10), "gray16 (10 bits)"),
    (b"YVYU", Encoding::Yvyu, "yuyv (from YVYU)"),
    (b"VYUY", Encoding::Vyuy, "yuyv (from VYUY)"),
    (b"NV16", Encoding::Nv16, "yuyv (from NV16)"),
];

/// What a camera's buffers hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Samples. A Bayer format has no shift here, since the driver does not say.
    Raw(Format),
    /// A JPEG picture each.
    Mjpeg,
    /// Grey of so many bits, in words of 16.
    Gray(u32),
    /// YUYV with the chroma exchanged.
    Yvyu,
    /// UYVY likewise.
    Vyuy,
    /// A plane of luma, and one of chroma pairs with as many rows.
    Nv16,
}

impl Encoding {
    pub(super) fn of_code(code: u32) -> Option<Self> {
        let other = OTHERS.iter().find(|(known, ..)| **known == code.to_le_bytes()).map(|&(_, other, _)| other);
        other.or_else(|| CODES.iter().find(|(known, _)| **known == code.to_le_bytes())?.1.parse().ok().map(Self::Raw))
    }

    pub(super) fn code(self) -> Option<u32> {
        let code = match self {
            Self::Raw(format) => CODES.iter().find(|(_, name)| *name == format.to_string())?.0,
            _ => OTHERS.iter().find(|(_, other, _)| *other == self)?.0,
        };
        Some(u32::from_le_bytes(*code))
    }

    /// The format that its frames are given in.
    pub fn format(self) -> Format {
        match self {
            Self::Raw(format) => format,
            Self::Mjpeg => Format::Rgb8,
            Self::Gray(_) => Format::Gray16,
            Self::Yvyu | Self::Vyuy | Self::Nv16 => Format::Yuyv,
        }
    }

    /// Itself, and then the uncompressed ones that can take its place.
    pub(super) fn with_stand_ins(self) -> impl Iterator<Item = Self> {
        let others = OTHERS.into_iter().map(|(_, other, _)| other);
        [self].into_iter().chain(others.filter(move |&other| other != Self::Mjpeg && self == Self::Raw(other.format())))
    }

    /// A picture with the same rows as a buffer of `size`, unless that is compressed.
    pub(super) fn rows(self, size: Size) -> Option<(Format, Size)> {
        match self {
            Self::Mjpeg => None,
            Self::Nv16 => Some((Format::Gray8, Size::new(size.width, 2 * size.height))),
            _ => Some((self.format(), size)),
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match OTHERS.iter().find(|(_, other, _)| other == self) {
            Some((.., name)) => f.pad(name),
            None => self.format().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_names_a_format_that_gives_it_back() {
        for code in CODES
            .iter()
            .map(|(code, _)| *code)
            .chain(OTHERS.map(|(code, ..)| code))
            .map(|code| u32::from_le_bytes(*code))
        {
            assert_eq!(Encoding::of_code(code).and_then(Encoding::code), Some(code));
        }
    }
}
