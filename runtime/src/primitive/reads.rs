//! How much a program reads and computes.

use super::{Node, Primitive, Program};
use crate::surface::Layout;

impl Program {
    /// For each node, the rows that the output needs. A warp is taken to need every row.
    fn needed_rows(&self) -> Vec<Vec<bool>> {
        let mut needed: Vec<Vec<bool>> = self.nodes.iter().map(|node| vec![false; node.size.height as usize]).collect();
        self.outputs.iter().chain(&self.beside).for_each(|output| needed[output.node].fill(true));
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let (earlier, own) = needed.split_at_mut(index);
            node.read_and_fetched().1.iter().for_each(|input| earlier[input.node].fill(true));
            for row in (0..own[0].len()).filter(|&row| own[0][row]) {
                let reads = match &node.primitive {
                    Primitive::Resample(resample) => {
                        let first = resample.down.starts[row] as usize;
                        first..first + resample.down.taps
                    }
                    Primitive::Pad { inner, .. } => {
                        row.saturating_sub(inner.y as usize)..(row + 1).saturating_sub(inner.y as usize)
                    }
                    Primitive::Gather(_) | Primitive::Means(_) => 0..usize::MAX,
                    other => {
                        let radius = other.neighbourhood().map_or(0, |around| around.radius[1]);
                        row.saturating_sub(radius)..row + radius + 1
                    }
                };
                for rows in node.read_and_fetched().0.iter().map(|input| input.node) {
                    let length = earlier[rows].len();
                    earlier[rows][reads.start.min(length)..reads.end.min(length)].fill(true);
                }
            }
        }
        needed
    }

    /// The bytes in those rows of `inputs` that the output needs. Memory is fetched in lines, so columns are not counted.
    pub(crate) fn bytes_read(&self, inputs: &[Layout]) -> usize {
        let plane_rows = |layout: &Layout| layout.planes().iter().map(|plane| vec![false; plane.rows()]).collect();
        let mut loaded: Vec<Vec<Vec<bool>>> = inputs.iter().map(plane_rows).collect();
        for (node, rows) in self.nodes.iter().zip(self.needed_rows()) {
            if let Primitive::Load { input, plane } = node.primitive {
                loaded[input][plane].iter_mut().zip(rows).for_each(|(is_read, is_needed)| *is_read |= is_needed);
            }
        }
        let planes = inputs.iter().flat_map(Layout::planes).zip(loaded.iter().flatten());
        planes.map(|(plane, rows)| plane.row_bytes() * rows.iter().filter(|&&is_read| is_read).count()).sum()
    }

    /// The samples that each node computes, in the rows that the output needs.
    pub(crate) fn needed_samples(&self) -> Vec<usize> {
        let samples = |(node, rows): (&Node, Vec<bool>)| match &node.primitive {
            Primitive::Means(means) => means.size.area() as usize * node.inputs.len(),
            _ => rows.iter().filter(|&&is_needed| is_needed).count() * node.size.width as usize * node.lanes,
        };
        self.nodes.iter().zip(self.needed_rows()).map(samples).collect()
    }

    /// The multiply-adds and lookups in the rows that the output needs.
    pub(crate) fn operations(&self) -> Operations {
        let mut all = Operations::default();
        for (node, samples) in self.nodes.iter().zip(self.needed_samples()) {
            let (arithmetic, lookups) = match &node.primitive {
                Primitive::Matrix(_) => (node.inputs.len() + 1, 0),
                Primitive::Table(_) => (0, 1),
                Primitive::Resample(resample) => (resample.across.taps + resample.down.taps, resample.across.taps / 2),
                Primitive::Gather(_) => (4, 2),
                other => other.work().map_or((1, 0), |work| (work.arithmetic, work.lookups)),
            };
            all.arithmetic += (samples * arithmetic) as f64;
            all.lookups += (samples * lookups) as f64;
        }
        all
    }
}

/// A program's work for one frame. A lookup is a load from a place that varies, which vectors do slowly.
#[derive(Clone, Copy, Default)]
pub(crate) struct Operations {
    pub(crate) arithmetic: f64,
    pub(crate) lookups: f64,
}
