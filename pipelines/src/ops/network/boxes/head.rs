//! Where a detector keeps its scores and boxes, and reading them on the CPU. head.cuh does the same on a GPU.

use bytemuck::NoUninit;

use crate::ops::network::best::{Best, Candidate};
use crate::ops::network::scores::{largest, sigmoid, softmax};

const ABSENT: u32 = u32::MAX;
/// A sigmoid of more is above 0.99, which only DETR's class for "nothing" gets in most boxes.
const CERTAIN_LOGIT: f32 = 4.6;
/// Half precision may round a chance up.
const MOST_SCORE: f32 = 1.001;
const MOST_CLASS: f32 = 16_777_215.0;

/// Numbers among a frame's floats: a row for each box, with columns.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct View {
    first: u32,
    row: u32,
    column: u32,
}

impl View {
    pub(super) const ABSENT: Self = Self { first: ABSENT, row: 0, column: 0 };

    /// From one row to the next and from one column to the next are so many floats.
    pub(super) fn new(first: usize, row: usize, column: usize) -> Self {
        Self { first: first as u32, row: row as u32, column: column as u32 }
    }

    pub(super) fn skipping(self, columns: usize) -> Self {
        Self { first: self.first + columns as u32 * self.column, ..self }
    }

    pub(super) fn is_there(self) -> bool {
        self.first != ABSENT
    }

    #[inline(always)]
    fn place(self, row: u32, column: u32) -> usize {
        (self.first + row * self.row + column * self.column) as usize
    }

    #[inline(always)]
    pub(super) fn at(self, floats: &[f32], row: u32, column: u32) -> f32 {
        floats[self.place(row, column)]
    }
}

/// How a box gets its class and score.
#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
pub(super) enum Scoring {
    /// The likeliest class, by its chance.
    Best,
    /// Both are there.
    Given,
    /// Of logits, the last of which stands for no object.
    Softmax,
    /// Each class has a logit, and is listed if it passes.
    Sigmoid,
}

/// What a box's four numbers are.
#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
pub(super) enum Form {
    CentreAndSize,
    Corners,
    /// With y before x.
    SwappedCorners,
    /// YOLOX's: an offset from its cell, and the logarithm of its size in cells.
    Cells,
}

/// What those are measured in.
#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
pub(super) enum Units {
    Pixels,
    /// Shares of the picture's sides, or cells.
    Small,
    /// Pixels if any number is large, and else shares.
    Either,
}

/// What an item has beside its box.
#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
pub(super) enum Extra {
    None,
    Keypoints,
    Angle,
    /// A weight for each of `maps`, whose sum is its mask.
    Weights,
    /// Its own one of `maps`.
    Map,
}

/// What shows in a frame that the layout is not the model's. A list's faults are in this order.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    Units = 1,
    Scoring,
    Score,
    Class,
}

/// A detector's outputs for one picture, and what is wanted of them. Kernels read it as it lies.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Head {
    /// What takes a box's numbers to the network's picture, which is of `size`.
    pub(super) scale: [f64; 2],
    pub(super) size: [f64; 2],
    pub(super) source_size: [f64; 2],
    pub(super) boxes: View,
    pub(super) scores: View,
    /// The chance of any object.
    pub(super) objectness: View,
    pub(super) class: View,
    /// The slot that each box is of, where all slots' are together.
    pub(super) picture: View,
    /// How many of the rows are boxes.
    pub(super) limit: View,
    pub(super) extras: View,
    pub(super) maps: View,
    pub(super) count: u32,
    /// The columns of `scores`, and the first that is a class.
    pub(super) columns: u32,
    pub(super) first_class: u32,
    pub(super) slot: u32,
    pub(super) scoring: Scoring,
    pub(super) form: Form,
    pub(super) units: Units,
    pub(super) extra: Extra,
    /// The keypoints and the numbers of each, or the weights.
    pub(super) extra_shape: [u32; 2],
    pub(super) map_size: [u32; 2],
    pub(super) mask_side: u32,
    pub(super) capacity: u32,
    /// Where the workspace has the best candidates, and all of them.
    pub(super) workspace: [u32; 2],
    /// A mask covers what is above this.
    pub(super) mask_level: f32,
    /// A box's number above this is taken to be in pixels.
    pub(super) large: f32,
    pub(super) threshold: f32,
    pub(super) unused: u32,
}

/// What all the boxes together show.
#[derive(Default)]
pub(super) struct Survey {
    has_large: bool,
    /// The boxes whose logits look like another layout's.
    odd_rows: u32,
    has_odd_class: bool,
}

/// The cells of each level of an anchor-free YOLO for a picture of `size`: the stride, the columns, and all.
pub(super) fn levels([width, height]: [f64; 2]) -> impl Iterator<Item = [u32; 3]> {
    let cells = |side: f64, stride: u32| (side as u32).div_ceil(stride);
    [8, 16, 32, 64].into_iter().map(move |it| [it, cells(width, it), cells(width, it) * cells(height, it)])
}

impl Head {
    /// With no views yet.
    pub(super) fn new(size: [f64; 2], count: usize, boxes: View, form: Form, units: Units) -> Self {
        Self {
            scale: if units == Units::Small && form != Form::Cells { size } else { [1.0; 2] },
            size,
            source_size: size,
            boxes,
            scores: View::ABSENT,
            objectness: View::ABSENT,
            class: View::ABSENT,
            picture: View::ABSENT,
            limit: View::ABSENT,
            extras: View::ABSENT,
            maps: View::ABSENT,
            count: count as u32,
            columns: 1,
            first_class: 0,
            slot: 0,
            scoring: Scoring::Given,
            form,
            units,
            extra: Extra::None,
            extra_shape: [0; 2],
            map_size: [0; 2],
            mask_side: 0,
            capacity: 0,
            workspace: [0; 2],
            mask_level: 0.0,
            large: 0.0,
            threshold: 0.0,
            unused: 0,
        }
    }

    /// How many there are, if the shapes tell.
    pub(super) fn classes(&self) -> Option<usize> {
        let columns = self.columns as usize;
        (self.scoring != Scoring::Given).then(|| columns - usize::from(self.scoring == Scoring::Softmax))
    }

    fn is_ours(&self, floats: &[f32], index: u32) -> bool {
        (!self.limit.is_there() || (index as f32) < self.limit.at(floats, 0, 0))
            && (!self.picture.is_there() || self.picture.at(floats, index, 0) == self.slot as f32)
    }

    fn is_large(&self, floats: &[f32], index: u32) -> bool {
        (0..4).map(|column| self.boxes.at(floats, index, column).abs()).any(|it| it > self.large && it.is_finite())
    }

    /// Whether `logits` are chances, or have or lack a class for "nothing" against the layout.
    fn are_odd(&self, logits: &[f32]) -> bool {
        let (class, most) = largest(logits.iter().copied());
        let are_chances = logits.iter().all(|it| (0.0..=1.0).contains(it)) && logits.iter().any(|&it| it < most);
        let is_last = class + 1 == self.columns;
        are_chances
            || match self.scoring {
                Scoring::Softmax => most < 0.0 && !is_last,
                _ => most > CERTAIN_LOGIT && is_last && self.columns > 1,
            }
    }

    /// Calls `visit` for each box that may pass. Nearly all are empty, so runs of them are passed over by their best.
    #[inline(always)]
    fn for_likely(&self, floats: &[f32], mut visit: impl FnMut(u32)) {
        const RUN: usize = 256;
        if self.scoring != Scoring::Best || self.scores.row != 1 {
            return (0..self.count).for_each(visit);
        }
        for first in (0..self.count).step_by(RUN) {
            let mut most = [f32::NEG_INFINITY; RUN];
            let length = RUN.min((self.count - first) as usize);
            for class in self.first_class..self.columns {
                for (most, &score) in most.iter_mut().zip(&floats[self.scores.place(first, class)..][..length]) {
                    *most = if score > *most { score } else { *most };
                }
            }
            for (index, _) in (first..self.count).zip(most).filter(|&(_, most)| most > self.threshold) {
                visit(index);
            }
        }
    }

    /// Offers each box that scores above the threshold.
    #[inline(always)]
    pub(super) fn find(&self, floats: &[f32], best: &mut Best) -> Survey {
        let is_ours = |index| self.is_ours(floats, index);
        let has_large =
            self.units != Units::Small && (0..self.count).any(|it| is_ours(it) && self.is_large(floats, it));
        let mut survey = Survey { has_large, ..Survey::default() };
        self.for_likely(
            floats,
            #[inline(always)]
            |index| {
                let mut offer = |(class, score): (u32, f32)| {
                    if score > self.threshold {
                        best.offer(Candidate { score, index, class });
                    }
                };
                let logits = || &floats[self.scores.place(index, 0)..][..self.columns as usize];
                match self.scoring {
                    _ if !is_ours(index) => {}
                    Scoring::Best => {
                        let object =
                            if self.objectness.is_there() { self.objectness.at(floats, index, 0) } else { 1.0 };
                        if object > self.threshold {
                            let chance = |class| self.scores.at(floats, index, class) * object;
                            let (class, score) = largest((self.first_class..self.columns).map(chance));
                            offer((class + self.first_class, score));
                        }
                    }
                    Scoring::Given => {
                        let [score, class] = [self.scores, self.class].map(|view| view.at(floats, index, 0));
                        let is_class = (0.0..=MOST_CLASS).contains(&class) && class.fract() == 0.0;
                        survey.has_odd_class |= score > self.threshold && !is_class;
                        offer((class as u32, score));
                    }
                    Scoring::Softmax => {
                        let (class, logit) = largest(logits()[..self.columns as usize - 1].iter().copied());
                        survey.odd_rows += u32::from(self.are_odd(logits()));
                        offer((class, softmax(logits())(logit)));
                    }
                    Scoring::Sigmoid => {
                        survey.odd_rows += u32::from(self.are_odd(logits()));
                        (0..).zip(logits()).for_each(|(class, &logit)| offer((class, sigmoid(logit))));
                    }
                }
            },
        );
        survey
    }

    /// A fault ends a run, so each is a sign that a model of this layout never gives.
    pub(super) fn fault(&self, floats: &[f32], survey: &Survey, best: Option<&Candidate>) -> Option<Fault> {
        if 2 * survey.odd_rows > self.count {
            return Some(Fault::Scoring);
        }
        let best = best?;
        match self.units {
            Units::Pixels if !survey.has_large => Some(Fault::Units),
            Units::Small if self.is_large(floats, best.index) => Some(Fault::Units),
            _ if survey.has_odd_class => Some(Fault::Class),
            _ => (best.score > MOST_SCORE).then_some(Fault::Score),
        }
    }

    /// The left, top, right and bottom of a box in the network's picture, before it is turned.
    pub(super) fn edges(&self, floats: &[f32], index: u32, survey: &Survey) -> [f64; 4] {
        let numbers = [0, 1, 2, 3].map(|column| self.boxes.at(floats, index, column));
        let around =
            |[x, y, width, height]: [f64; 4]| [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0];
        let [left, top, right, bottom] = match self.form {
            Form::Corners => numbers.map(f64::from),
            Form::SwappedCorners => [1, 0, 3, 2].map(|column| numbers[column].into()),
            Form::CentreAndSize => around(numbers.map(f64::from)),
            Form::Cells => {
                let mut cell = index;
                let level =
                    levels(self.size).find(|&[.., all]| cell.checked_sub(all).map(|rest| cell = rest).is_none());
                let [stride, columns, _] = level.unwrap_or([1; 3]);
                let [x, y] = [cell % columns, cell / columns].map(f64::from);
                let [width, height] = [numbers[2], numbers[3]].map(|size| libm::expf(size).into());
                around(
                    [x + f64::from(numbers[0]), y + f64::from(numbers[1]), width, height]
                        .map(|it| it * f64::from(stride)),
                )
            }
        };
        let [across, down] = if self.units == Units::Either && !survey.has_large { self.size } else { self.scale };
        [left * across, top * down, right * across, bottom * down]
    }
}
