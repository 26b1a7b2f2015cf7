use planeflow::payload::List;
use planeflow::primitive::{Absent, Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::surface::Format;
use planeflow::{EngineKind, FrameSpec};
use schemars::JsonSchema;
use serde::Deserialize;

use super::items::Layer;
use super::paint::paint;
use super::pen::{Pen, color_in};
use super::shape::Shapes;
use super::trails::Trails;
use crate::keys;
use crate::ops::objects::TOTALS;
use crate::ops::{Convert, within};

/// Draws up to three lists on a picture: boxes with their masks and keypoints, objects with their ids and trails, the
/// lines, zones and totals of a `count`, classes, corners or tracks. Its `inputs` are the picture and then the lists,
/// which may be of different sizes, crops or warps of one source.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Overlay {
    /// The size of lines and letters, from 1 to 16. By default 1 for each 540 rows.
    #[schemars(extend("live" = true))]
    pub scale: Option<u32>,
    /// The seconds that an object's trail goes back, or 0 for none. 2 by default.
    #[schemars(extend("live" = true))]
    pub trail_s: Option<f32>,
    /// What it gives: "rgb8" or a YUV format. By default YUV stays as it is, and all else becomes "rgb8".
    #[serde(default, deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    pub format: Option<Format>,
}

impl Operation for Overlay {
    fn name(&self) -> &'static str {
        "overlay"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn most_inputs(&self) -> usize {
        4
    }

    fn takes_content(&self, input: usize) -> bool {
        input > 0
    }

    fn prefers_output(&self, input: usize) -> Option<&'static str> {
        (input > 0).then_some(TOTALS)
    }

    /// The last list stays on the picture until there is a new one.
    fn when_absent(&self, input: usize) -> Option<Absent> {
        Some(if input > 0 { Absent::Hold } else { Absent::Skip })
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let FrameSpec { format, size, .. } = inputs[0].spec;
        let scale = within("scale", self.scale.unwrap_or((size.height / 540).clamp(1, 16)), 1..=16)? as i32;
        let trail = within("trail_s", self.trail_s.unwrap_or(2.0), 0.0..=3600.0)?;
        let format = self.format.unwrap_or(if format.is_yuv() { format } else { Format::Rgb8 });
        if !format.is_yuv() && format != Format::Rgb8 {
            return Err(StageError::new(format!("it cannot draw on {format}"), "use rgb8 or a YUV format").at("format"));
        }
        let picture = Convert::new(format).lower(&inputs[..1], lowering)?;
        let picture = lowering.store(&picture)?;
        let layer = |(number, Picture { spec, .. }): (usize, &Picture)| {
            let list = spec.content_as::<List>().ok_or_else(|| {
                let message = format!("an input after its first is {spec}");
                StageError::new(message, "name the picture in `inputs`, and then stages that give lists").at("inputs")
            })?;
            Ok(Layer::new(number, list, spec, &picture.spec))
        };
        let layers: Vec<Layer> = inputs[1..].iter().enumerate().map(layer).collect::<Result<_, StageError>>()?;
        let spec = Shapes::spec(&picture.spec, layers.iter().map(Layer::shapes).sum());
        let objects: usize = layers.iter().map(Layer::trails).sum();
        let state_bytes = if objects > 0 { Trails::state_bytes(2 * objects) } else { 0 };
        let canvas = picture.spec.clone();
        let black = color_in(&canvas, [0; 3]);
        let routine = Routine::new("shapes").undivided().with_state(state_bytes).on_cpu(move |tile| {
            let mut trails = (objects > 0 && trail > 0.0).then(|| Trails::open(tile.state(), tile.stamp(), trail));
            let lists: heapless::Vec<_, 3> = (0..layers.len()).map(|index| tile.input(index)).collect();
            let mut pen = Pen::new(tile, &canvas, scale, black);
            layers.iter().zip(lists).rev().for_each(|(layer, list)| layer.draw(&mut pen, list, trails.as_mut()));
        });
        let routine = routine.with_effort(EngineKind::Cpu, spec.size.area() as usize, 0);
        let shapes = lowering.routine(routine, &inputs[1..].iter().collect::<Vec<_>>(), spec)?;
        paint(&picture, &shapes, None, lowering)
    }
}
