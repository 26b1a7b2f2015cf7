//! On which frames a stage runs, and what it takes for an input that has none.

use super::NodeId;
use crate::error::StageError;
use crate::primitive::{Absent, Operation};

/// The largest [`StageOptions::every`].
pub(crate) const MAX_EVERY: u64 = 1_000_000;

/// How a stage runs, beside what it computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageOptions {
    /// Runs it only on frames 0, `every`, 2 * `every` and so on, of those that its sources start.
    pub every: Option<u64>,
    /// Runs it only on frames in which that node gives a list with an item, or anything else that is not all zeros.
    pub when: Option<NodeId>,
    /// What it does where an input has no frame. By default its [operation](Operation::when_absent) says.
    pub absent: Option<Absent>,
    /// Makes code for it that takes other [numbers](crate::primitive::Lowering) with no compiling.
    pub is_live: bool,
}

/// The frames whose number is a multiple of `period`, and in which all `gates` are open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub(crate) period: u64,
    /// The passes that judge them, in order.
    pub(crate) gates: Vec<NodeId>,
}

impl Default for Rate {
    fn default() -> Self {
        Self { period: 1, gates: Vec::new() }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Rate {
    /// The frames that both have.
    pub(crate) fn both(&self, other: &Self) -> Self {
        let mut gates = [&self.gates[..], &other.gates].concat();
        gates.sort();
        gates.dedup();
        Self { period: (self.period / gcd(self.period, other.period)).saturating_mul(other.period), gates }
    }

    /// The slowest rate that has all the frames of each.
    pub(crate) fn either(&self, other: &Self) -> Self {
        let gates = self.gates.iter().copied().filter(|gate| other.gates.contains(gate)).collect();
        Self { period: gcd(self.period, other.period), gates }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.both(other) == *other
    }

    /// A stage's rate, and for each input that may then have no frame, what the stage takes in its place.
    pub(super) fn of_stage(
        operation: &dyn Operation,
        options: &StageOptions,
        inputs: &[&Self],
        gate: &Self,
    ) -> Result<(Self, Vec<Option<Absent>>), StageError> {
        let period = options.every.unwrap_or(1);
        if !(1..=MAX_EVERY).contains(&period) {
            return Err(
                StageError::new(format!("`every` cannot be {period}"), format!("use 1 to {MAX_EVERY}")).at("every")
            );
        }
        let own = Self { period, gates: Vec::new() }.both(gate);
        let rules: Vec<_> = (0..inputs.len()).map(|input| options.absent.or(operation.when_absent(input))).collect();
        let any = inputs.iter().copied().cloned().reduce(|a, b| a.either(&b)).unwrap_or_default();
        let needed = inputs.iter().zip(&rules).filter(|(_, rule)| **rule == Some(Absent::Skip));
        let stands_in = matches!(rules[..], [Some(Absent::Hold | Absent::Empty)]);
        let rate = needed.fold(if stands_in { own } else { own.both(&any) }, |rate, (input, _)| rate.both(input));
        let stand_in = |(input, rule): (&&Self, Option<Absent>)| match rule {
            _ if input.covers(&rate) => Ok(None),
            Some(rule) => Ok(Some(rule)),
            None => {
                let help = "set `absent` to \"hold\" the slower one's last frame, take an \"empty\" one, or \"skip\" the frame";
                Err(StageError::new("its inputs run at different rates", help).at("inputs"))
            }
        };
        let stand_ins = inputs.iter().zip(rules).map(stand_in).collect::<Result<_, _>>()?;
        Ok((rate, stand_ins))
    }
}
