//! A model's inputs that are the same in every frame.

use planeflow::Size;
use planeflow::primitive::StageError;
use serde::Deserialize;

use super::call::Array;
use crate::ops::network::onnx::{Port, Side};

/// RT-DETR's and D-FINE's: the width and height that their boxes are scaled to.
pub(super) const TARGET_SIZE: &str = "orig_target_sizes";
/// Transformers': which pixels are not padding.
const PIXEL_MASK: &str = "pixel_mask";
const MOST_VALUES: usize = 1 << 26;

/// The values of a model's input.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "a number, or a list of numbers")]
#[non_exhaustive]
pub enum Constant {
    /// It fills the input.
    Number(f64),
    /// Likewise, as 1 or 0.
    Flag(bool),
    /// All its values in order, or one picture's, which each picture of a batch then gets.
    List(Vec<Constant>),
}

impl Constant {
    pub(super) fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Number(number) => vec![*number],
            Self::Flag(flag) => vec![f64::from(*flag)],
            Self::List(items) => items.iter().flat_map(Self::numbers).collect(),
        }
    }

    /// The lengths of its lists, outermost first.
    fn shape(&self) -> Vec<usize> {
        let Self::List(items) = self else { return Vec::new() };
        [items.len()].into_iter().chain(items.iter().take(1).flat_map(Self::shape)).collect()
    }
}

/// Whether an input of that name has a value when the user gives none.
pub(super) fn is_known(name: &str) -> bool {
    [TARGET_SIZE, PIXEL_MASK].contains(&name)
}

/// `port` for a `batch` of pictures of `size`, with its bytes.
pub(super) fn array(
    port: &Port,
    given: Option<&Constant>,
    batch: usize,
    size: Size,
) -> Result<(Array, Vec<u8>), StageError> {
    let [width, height] = [size.width, size.height];
    let (numbers, own_shape) = match given {
        Some(constant) => (constant.numbers(), constant.shape()),
        None if port.name == TARGET_SIZE => (vec![width.into(), height.into()], vec![2]),
        None => (vec![1.0], vec![height as usize, width as usize]),
    };
    let refuse = |problem: String, help: &str| {
        StageError::new(format!("the model's input {:?} is {port}, {problem}", port.name), help).at("constants")
    };
    // An open axis is the batch's if it is the first of several. Otherwise the lists say, from the innermost out.
    let side = |(axis, side): (usize, &Side)| {
        let rank = port.sides().len();
        let listed = (axis + own_shape.len()).checked_sub(rank).map(|axis| own_shape[axis]);
        let of_batch = axis == 0 && (rank > 1 || listed.is_none());
        side.fixed().or(of_batch.then_some(batch)).or(listed).unwrap_or(1)
    };
    let shape = port.sides.as_ref().map_or(own_shape.clone(), |sides| sides.iter().enumerate().map(side).collect());
    let element = port.element.ok_or_else(|| refuse("which cannot be given".into(), "export it without that input"))?;
    let array = Array::new(&port.name, element, shape);
    let counts = [1, array.values(), array.values() / array.shape.first().map_or(1, |&side| side.max(1))];
    if numbers.is_empty() || !counts.contains(&numbers.len()) || !(1..=MOST_VALUES).contains(&array.values()) {
        return Err(refuse(format!("but {} values are given", numbers.len()), "give all its values, or one for all"));
    }
    let mut bytes = Vec::new();
    for &number in &numbers {
        let unfit = || refuse(format!("which cannot hold {number}"), "give whole numbers that its type holds");
        bytes.extend(element.encode(number).ok_or_else(unfit)?);
    }
    let bytes = bytes.repeat(array.values() / numbers.len());
    Ok((array, bytes))
}
