//! The filters over a window.

mod floats;
mod gradient;
mod lanes;
mod mean;
mod rank;
mod stencil;

use super::coord::Coord;
use super::emitter::{Emitter, Value};
use super::evaluate::{At, Evaluator};
use super::tiling::Window;
use crate::primitive::{Border, Neighbourhood, Node, Spatial};

/// Without a window each tap is a load and a border rule, or a whole earlier stage, so few are written out.
const MOST_UNROLLED_LOADS: usize = 25;
/// A loop over a window's rows has rows of up to this length written out.
const MOST_UNROLLED_COLUMNS: usize = 15;

/// One pixel of a filter.
#[derive(Clone, Copy)]
struct Site<'a> {
    node: &'a Node,
    around: Neighbourhood,
    window: Option<&'a Window>,
    at: At<'a>,
    /// The variable that holds the channel, where they are taken in turn. Only that turn's result is then wanted.
    turn: Option<&'a str>,
}

impl Site<'_> {
    fn lanes(&self) -> usize {
        if self.turn.is_some() { 1 } else { self.node.lanes }
    }

    /// Whether to write out every tap, if a window makes `most` of them worth the code.
    fn unrolls(&self, most: usize) -> bool {
        self.around.area() <= if self.window.is_some() { most } else { MOST_UNROLLED_LOADS }
    }
}

/// Joins `terms`, of which the first lies `first` from the patch's corner.
///
/// The run is cut at fixed places, and its ends are joined from the cuts outwards. Neighbouring pixels then ask for
/// the same expressions, and each adds about two of its own however long the run is.
fn run(emitter: &mut Emitter, first: i32, terms: &[String], join: &impl Fn(&str, &str) -> String) -> String {
    let block = (1 << terms.len().ilog2()).min(8);
    let (head, rest) = terms.split_at((-first).rem_euclid(block as i32) as usize);
    let (whole, tail) = rest.split_at(rest.len() / block * block);
    let mut chain = |terms: &mut dyn Iterator<Item = &String>| terms.cloned().reduce(|a, b| emitter.int(join(&a, &b)));
    let blocks: Vec<String> = whole.chunks(block).filter_map(|block| chain(&mut block.iter())).collect();
    let parts = [chain(&mut blocks.iter()), chain(&mut head.iter().rev()), chain(&mut tail.iter())];
    chain(&mut parts.iter().flatten()).unwrap_or_default()
}

impl Evaluator<'_> {
    pub(super) fn spatial(&mut self, node: &Node, spatial: &Spatial, window: Option<&Window>, at: At) -> Vec<Value> {
        let site = Site { node, around: spatial.neighbourhood(), window, at, turn: None };
        self.in_turns(site, spatial).unwrap_or_else(|| self.filter(site, spatial))
    }

    fn filter(&mut self, site: Site, spatial: &Spatial) -> Vec<Value> {
        match spatial {
            Spatial::Stencil(stencil) => self.stencil(site, stencil),
            Spatial::Rank(rank) => self.rank(site, rank),
            Spatial::Mean(mean) => self.mean(site, mean),
            Spatial::Convolution(convolution) => self.convolution(site, convolution),
            Spatial::Bilateral(bilateral) => self.bilateral(site, bilateral),
        }
    }

    fn near(&mut self, site: Site, offset: [isize; 2]) -> Vec<Value> {
        let Some((window, lane)) = site.window.zip(site.turn) else {
            return self.neighbour(site.node, site.window, site.at, offset);
        };
        let [x, y] = [0, 1].map(|axis| site.at[axis].plus(offset[axis] as i32));
        vec![lanes::pair(self.emitter, window, [&x, &y], lane)]
    }

    /// For each lane, the `term` of every pixel of a window whose rows have these reaches, joined in any order.
    fn reduced(
        &mut self,
        site: Site,
        reaches: &[usize],
        term: impl Fn(Value) -> String,
        join: impl Fn(&str, &str) -> String,
    ) -> Vec<String> {
        let (top, mut rows) = (-(site.around.radius[1] as isize), vec![Vec::new(); site.lanes()]);
        for (dy, &reach) in (top..).zip(reaches) {
            let pixels: Vec<_> = (-(reach as isize)..=reach as isize).map(|dx| self.near(site, [dx, dy])).collect();
            for (lane, rows) in rows.iter_mut().enumerate() {
                let terms: Vec<String> = pixels.iter().map(|pixel| term(pixel[lane].clone())).collect();
                rows.push(run(self.emitter, site.at[0].offset - reach as i32, &terms, &join));
            }
        }
        rows.iter().map(|rows| run(self.emitter, site.at[1].offset + top as i32, rows, &join)).collect()
    }

    fn in_loop(&mut self, header: String, body: impl FnOnce(&mut Self)) {
        self.emitter.line("#pragma unroll 1");
        let (known, scope) = (self.known.clone(), self.emitter.open(header));
        body(self);
        self.emitter.close(scope);
        self.known = known;
    }

    /// Writes a loop over one axis of the window. `body` is given the count from its start, and the coordinate.
    fn along(&mut self, site: Site, axis: usize, body: impl FnOnce(&mut Self, &str, &Coord)) {
        let (radius, centre, count) = (site.around.radius[axis] as i32, site.at[axis], self.emitter.variable(0));
        self.in_loop(format!("for (; {count} <= {}; ++{count})", 2 * radius), |this| {
            let base = this.emitter.int(format!("{} + {count}", centre.plus(-radius)));
            body(this, &count, &Coord::new(base, (centre.low() - radius, centre.high() + radius)));
        });
    }

    /// Writes loops in which `visit` is given each pixel's column and row of the window and its inputs, row by row.
    fn for_each_neighbour(&mut self, site: Site, mut visit: impl FnMut(&mut Emitter, [&str; 2], &[Value])) {
        let [width, _] = site.around.sides();
        self.along(site, 1, |this, row, y| {
            if width > MOST_UNROLLED_COLUMNS || site.window.is_none() {
                return this.along(site, 0, |this, column, x| {
                    let values = this.near(Site { at: [x, y], ..site }, [0; 2]);
                    visit(this.emitter, [column, row], &values);
                });
            }
            for (column, dx) in (0..width).zip(-(width as isize / 2)..) {
                let values = this.near(Site { at: [site.at[0], y], ..site }, [dx, 0]);
                visit(this.emitter, [&column.to_string(), row], &values);
            }
        });
    }

    /// Every input of `node` at an offset from `at`, by the border rule of the node's neighbourhood.
    pub(super) fn neighbour(
        &mut self,
        node: &Node,
        window: Option<&Window>,
        at: At,
        [dx, dy]: [isize; 2],
    ) -> Vec<Value> {
        let (width, height) = (node.size.width, node.size.height);
        let (x, y) = (at[0].plus(dx as i32), at[1].plus(dy as i32));
        let rule = match node.primitive.neighbourhood().filter(|_| window.is_none()).map(|around| around.border) {
            None => return self.tap(node, window, [&x, &y]),
            Some(Border::Replicate) => "replicate",
            Some(Border::Mirror) => "mirror",
            Some(Border::Zero) => {
                let inside = format!("{} && {}", x.inside(width), y.inside(height));
                let (values, element) = (self.tap(node, None, [&x, &y]), self.bound.program.feeder(node).element);
                let or_zero = |value: &Value| self.emitter.value(format!("{inside} ? {} : 0", value.name), element);
                return values.iter().map(or_zero).collect();
            }
        };
        let (x, y) = (x.brought_inside(self.emitter, rule, width), y.brought_inside(self.emitter, rule, height));
        self.tap(node, None, [&x, &y])
    }
}
