//! The families of tags, and their codes.

use schemars::JsonSchema;
use serde::Deserialize;

/// The most bits on a side of any family.
pub(super) const MOST_SIDE: usize = 7;
/// By default, no more bits are mended than lets this share of random squares pass for a tag.
const CHANCE: f64 = 1.5e-4;

macro_rules! families {
    ($($variant:ident = $name:literal, $codes:literal, $side:literal, $count:literal;)*) => {
        /// A set of tags that can be told apart. The ArUco ones are OpenCV's dictionaries, by their bits and their number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum TagFamily {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl TagFamily {
            /// Its name, the heading of its codes, the bits on a side, and how many of those codes are its own.
            fn entry(self) -> (&'static str, &'static str, usize, usize) {
                match self {
                    $(Self::$variant => ($name, $codes, $side, $count),)*
                }
            }
        }
    };
}

families! {
    Tag36h11 = "36h11", "36h11:", 6, 587;
    Tag36h10 = "36h10", "36h10:", 6, 2320;
    Tag25h9 = "25h9", "25h9:", 5, 35;
    Tag16h5 = "16h5", "16h5:", 4, 30;
    Aruco4x4Of50 = "aruco-4x4-50", "aruco-4x4:", 4, 50;
    Aruco4x4Of100 = "aruco-4x4-100", "aruco-4x4:", 4, 100;
    Aruco4x4Of250 = "aruco-4x4-250", "aruco-4x4:", 4, 250;
    Aruco4x4Of1000 = "aruco-4x4-1000", "aruco-4x4:", 4, 1000;
    Aruco5x5Of50 = "aruco-5x5-50", "aruco-5x5:", 5, 50;
    Aruco5x5Of100 = "aruco-5x5-100", "aruco-5x5:", 5, 100;
    Aruco5x5Of250 = "aruco-5x5-250", "aruco-5x5:", 5, 250;
    Aruco5x5Of1000 = "aruco-5x5-1000", "aruco-5x5:", 5, 1000;
    Aruco6x6Of50 = "aruco-6x6-50", "aruco-6x6:", 6, 50;
    Aruco6x6Of100 = "aruco-6x6-100", "aruco-6x6:", 6, 100;
    Aruco6x6Of250 = "aruco-6x6-250", "aruco-6x6:", 6, 250;
    Aruco6x6Of1000 = "aruco-6x6-1000", "aruco-6x6:", 6, 1000;
    Aruco7x7Of50 = "aruco-7x7-50", "aruco-7x7:", 7, 50;
    Aruco7x7Of100 = "aruco-7x7-100", "aruco-7x7:", 7, 100;
    Aruco7x7Of250 = "aruco-7x7-250", "aruco-7x7:", 7, 250;
    Aruco7x7Of1000 = "aruco-7x7-1000", "aruco-7x7:", 7, 1000;
    ArucoOriginal = "aruco-original", "aruco-original:", 5, 1024;
    ArucoMip36h12 = "aruco-mip-36h12", "aruco-mip-36h12:", 6, 250;
}

impl TagFamily {
    pub(super) fn name(self) -> &'static str {
        self.entry().0
    }
}

pub(crate) struct Codes {
    /// The bits on a side, within the black border.
    pub(crate) side: usize,
    /// Each id's code as it is, and then as it is seen when turned clockwise by one, two and three quarters.
    pub(crate) turned: Vec<[u64; 4]>,
}

impl Codes {
    pub(crate) fn of(family: TagFamily) -> Self {
        let (_, heading, side, count) = family.entry();
        let words = include_str!("codes.txt").split_whitespace().skip_while(|&word| word != heading).skip(1);
        let bit = |code: u64, row: usize, column: usize| code >> (side * side - 1 - row * side - column) & 1;
        let turn =
            |code: u64| (0..side * side).fold(0, |turned, at| turned << 1 | bit(code, side - 1 - at % side, at / side));
        let turns = |word: &str| {
            let mut code = u64::from_str_radix(word, 16).expect("the table is of hexadecimal numbers");
            [(); 4].map(|()| {
                let turned = turn(code);
                std::mem::replace(&mut code, turned)
            })
        };
        Self { side, turned: words.take(count).map(turns).collect() }
    }

    /// The most wrong bits with which no tag can be taken for another, or for itself turned.
    pub(super) fn mendable(&self) -> u32 {
        let all = self.turned.as_flattened();
        let nearest = |id: usize| all[4 * id + 1..].iter().map(|other| (all[4 * id] ^ other).count_ones()).min();
        (0..self.turned.len()).filter_map(nearest).min().map_or(0, |distance| distance.saturating_sub(1) / 2)
    }

    /// The most wrong bits, up to 2, that few other squares come within.
    pub(super) fn safely_mendable(&self) -> u32 {
        let bits = (self.side * self.side) as u64;
        let near = [1 + bits, 1 + bits + bits * (bits - 1) / 2];
        let is_rare = |near: &&u64| (**near * 4 * self.turned.len() as u64) as f64 <= CHANCE * (1_u64 << bits) as f64;
        near.iter().filter(is_rare).count() as u32
    }
}
