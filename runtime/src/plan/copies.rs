//! The copies between a plan's kernels and its ends.

use super::{Place, Plan};
use crate::Route;

impl Plan {
    /// The place whose frames `place` has, and the number of copies between the two.
    fn original(&self, mut place: Place) -> (Place, u32) {
        let mut copies = 0;
        while let Place::Step(index) = place
            && self.steps()[index].is_copy()
        {
            place = self.steps()[index].origins[0];
            copies += 1;
        }
        (place, copies)
    }

    /// The route that a source or a sink has [stated](crate::Graph::set_route), with this plan's copies counted in.
    #[doc(hidden)]
    pub fn route(&self, end: Place) -> Option<Route> {
        let (port, planned) = match end {
            Place::Source(index) => {
                let chains = (0..self.steps().len()).map(|step| self.original(Place::Step(step)));
                (&self.sources()[index], chains.filter(|&(first, _)| first == end).map(|(_, copies)| copies).max())
            }
            Place::Sink(index) => {
                let port = &self.sinks()[index];
                // Those of a source's own frames are counted there.
                let (first, copies) = self.original(port.origin);
                (port, matches!(first, Place::Step(_)).then_some(copies))
            }
            Place::Step(_) => return None,
        };
        port.route.as_ref().map(|own| Route::new(&own.name, own.copies + planned.unwrap_or(0)))
    }
}
