//! Rank filters: minima and maxima by shared runs, small medians by networks, and large ones a bit at a time.

use super::Site;
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::Evaluator;
use crate::primitive::network::{median_of_9, median_of_25, sorted};
use crate::primitive::{Order, Rank};

/// The largest window whose extreme is written out tap by tap.
pub(super) const MOST_UNROLLED: usize = 225;

/// The functions that give the lesser and the greater.
fn picks(site: Site) -> [&'static str; 2] {
    if site.turn.is_some() { ["min_pairs", "max_pairs"] } else { ["min", "max"] }
}

fn ordering(site: Site, emitter: &mut Emitter) -> impl FnMut(String, String) -> [String; 2] {
    let picks = picks(site);
    move |a, b| picks.map(|pick| emitter.int(format!("{pick}({a}, {b})")))
}

impl Evaluator<'_> {
    pub(super) fn rank(&mut self, site: Site, rank: &Rank) -> Vec<Value> {
        let results = match (rank.order, rank.neighbourhood.sides()) {
            (Order::Median, [3, 3]) => {
                self.by_network(site, |ranks, emitter| median_of_9(ranks, &mut ordering(site, emitter)))
            }
            (Order::Median, [5, 5]) => {
                self.by_network(site, |ranks, emitter| median_of_25(ranks, &mut ordering(site, emitter)))
            }
            (Order::Median, _) => self.by_bits(site, rank),
            _ => self.extreme(site, rank),
        };
        results.into_iter().map(|result| Value::new(result, site.node.element)).collect()
    }

    fn extreme(&mut self, site: Site, rank: &Rank) -> Vec<String> {
        let pick = picks(site)[usize::from(rank.order == Order::Greatest)];
        if site.unrolls(MOST_UNROLLED) {
            return self.reduced(site, &rank.reaches, |value| value.name, |a, b| format!("{pick}({a}, {b})"));
        }
        let centre = self.near(site, [0; 2]);
        let extremes: Vec<String> = centre.iter().map(|value| self.emitter.variable(&value.name)).collect();
        let reaches = self.tables.once(rank, "int", || rank.reaches.iter().map(|&reach| reach as i32).collect());
        let radius = rank.neighbourhood.radius[0];
        self.for_each_neighbour(site, |emitter, [column, row], values| {
            let is_inside = emitter.int(format!("abs({column} - {radius}) <= __ldg({reaches} + {row})"));
            for (extreme, value) in extremes.iter().zip(values) {
                emitter.line(format!("if ({is_inside}) {extreme} = {pick}({extreme}, {});", value.name));
            }
        });
        extremes
    }

    /// Each column is sorted once for all the pixels of the patch that read it.
    fn by_network<const N: usize>(
        &mut self,
        site: Site,
        median: impl Fn([[String; N]; N], &mut Emitter) -> String,
    ) -> Vec<String> {
        let offset = |place: usize| place as isize - N as isize / 2;
        let pixels: [[Vec<Value>; N]; N] =
            std::array::from_fn(|x| std::array::from_fn(|y| self.near(site, [offset(x), offset(y)])));
        let lane = |lane: usize| {
            let columns = pixels.each_ref().map(|column| {
                sorted(column.each_ref().map(|pixel| pixel[lane].name.clone()), &mut ordering(site, self.emitter))
            });
            median(std::array::from_fn(|rank| columns.each_ref().map(|column| column[rank].clone())), self.emitter)
        };
        (0..site.lanes()).map(lane).collect()
    }

    /// The median is the greatest value that at most half of the window lies below. Each round settles one of its bits.
    fn by_bits(&mut self, site: Site, rank: &Rank) -> Vec<String> {
        let ((low, high), lanes) = (site.node.element.range().unwrap_or_default(), 0..site.node.lanes);
        let medians: Vec<String> = lanes.clone().map(|_| self.emitter.variable(low)).collect();
        let bit = self.emitter.variable((high - low + 1) / 2);
        self.in_loop(format!("for (; {bit}; {bit} >>= 1)"), |this| {
            let counts: Vec<String> = lanes.map(|_| this.emitter.variable(0)).collect();
            this.for_each_neighbour(site, |emitter, _, values| {
                for ((count, median), value) in counts.iter().zip(&medians).zip(values) {
                    emitter.line(format!("{count} += (u32)({} - ({median} + {bit})) >> 31;", value.name));
                }
            });
            for (count, median) in counts.iter().zip(&medians) {
                this.emitter.line(format!("if ({count} <= {}) {median} += {bit};", rank.neighbourhood.area() / 2));
            }
        });
        medians
    }
}
