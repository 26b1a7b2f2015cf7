//! Telling which of two ways is faster, on a machine whose speed wanders.

use std::time::Duration;

use crate::profile::{Profiling, TimeEvaluator};
use crate::session::Circuit;
use crate::timings::Goal;
use crate::{CpuOptions, Plan, SessionError};

/// A smaller gain is not told from noise.
const LEAST_GAIN: f64 = 0.03;
/// A challenger is dropped after this many rounds if it is not ahead.
const TRIAL_ROUNDS: usize = 3;
/// A coin would win all but two of these once in 150 times.
pub(super) const ROUNDS: usize = 14;
const MOST_LOST: usize = 2;

/// For one round of one side: short, so that both sides meet the same machine.
pub(super) fn evaluator() -> TimeEvaluator {
    TimeEvaluator { number: 1, min_repeat: Duration::from_millis(10), ..TimeEvaluator::default() }
}

/// Zero if there are none.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// Two sides' seconds for a frame, from rounds in which they took turns.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Comparison {
    rounds: Vec<[f64; 2]>,
}

pub(super) type Side<'a> = &'a mut dyn FnMut() -> Result<f64, SessionError>;

impl Comparison {
    /// Times `rounds` more. The sides swap places each time, since the second meets what the first leaves behind.
    pub(super) fn extend(&mut self, rounds: usize, sides: &mut [Side; 2]) -> Result<(), SessionError> {
        for _ in 0..rounds {
            let (mut times, first) = ([0.0; 2], self.rounds.len() % 2);
            for side in [first, 1 - first] {
                times[side] = sides[side]()?;
            }
            self.rounds.push(times);
        }
        Ok(())
    }

    /// Times a champion and a challenger for as long as the challenger may still win.
    pub(super) fn race(mut sides: [Side; 2]) -> Result<Self, SessionError> {
        let mut race = Self::default();
        race.extend(TRIAL_ROUNDS, &mut sides)?;
        while race.rounds.len() < ROUNDS && race.lost() <= MOST_LOST && race.ratio() < 1.0 - LEAST_GAIN / 2.0 {
            race.extend(1, &mut sides)?;
        }
        Ok(race)
    }

    fn lost(&self) -> usize {
        self.rounds.iter().filter(|[champion, challenger]| challenger >= champion).count()
    }

    pub(super) fn challenger_wins(&self) -> bool {
        self.rounds.len() >= ROUNDS && self.lost() <= MOST_LOST && self.ratio() < 1.0 - LEAST_GAIN
    }

    fn median(&self, of: impl Fn(&[f64; 2]) -> f64) -> f64 {
        median(self.rounds.iter().map(of))
    }

    /// Each side's median.
    pub fn seconds(&self) -> [f64; 2] {
        [0, 1].map(|side| self.median(|times| times[side]))
    }

    /// The median, over the rounds, of the second side's time over the first's.
    pub fn ratio(&self) -> f64 {
        self.median(|[first, second]| second / first)
    }

    /// The median, over the rounds, of the second side's time less the first's.
    pub fn difference(&self) -> f64 {
        self.median(|[first, second]| second - first)
    }

    /// Times whole sessions of two plans in turns, with the copies, and with no reading or writing.
    pub(super) fn of_plans(
        plans: [&Plan; 2],
        cpu: &CpuOptions,
        goal: Goal,
        rounds: usize,
    ) -> Result<Self, SessionError> {
        Self::of_circuits([Circuit::new(plans[0], cpu, None)?, Circuit::new(plans[1], cpu, None)?], goal, rounds)
    }

    fn of_circuits([mut first, mut second]: [Circuit; 2], goal: Goal, rounds: usize) -> Result<Self, SessionError> {
        let mut comparison = Self::default();
        comparison
            .extend(rounds, &mut [&mut || first.time(goal, &evaluator()), &mut || second.time(goal, &evaluator())])?;
        Ok(comparison)
    }
}

/// Times a session of `plan` without profiling, and one with it, in turns. Its queues must all block.
#[doc(hidden)]
pub fn profiling_cost(
    plan: &Plan,
    cpu: &CpuOptions,
    profiling: Profiling,
    rounds: usize,
) -> Result<Comparison, SessionError> {
    let circuits = [Circuit::new(plan, cpu, None)?, Circuit::new(plan, cpu, Some(profiling))?];
    Comparison::of_circuits(circuits, Goal::Throughput, rounds)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1000 challengers of that relative time win, on a machine that drifts and jitters by 10%.
    fn wins(relative: f64) -> usize {
        let race = |seed| {
            let (random, speed) = (std::cell::RefCell::new(fastrand::Rng::with_seed(seed)), std::cell::Cell::new(1.0));
            let time = |base: f64| {
                speed.set(speed.get() * (0.99 + 0.02 * random.borrow_mut().f64()));
                Ok(base * speed.get() * (1.0 + 0.1 * random.borrow_mut().f64()))
            };
            Comparison::race([&mut || time(1.0), &mut || time(relative)]).unwrap().challenger_wins()
        };
        (0..1000).filter(|&seed| race(seed)).count()
    }

    #[test]
    fn noise_seldom_wins_a_slower_challenger_never_and_a_faster_one_nearly_always() {
        assert!(wins(1.0) < 10);
        assert_eq!(wins(1.05), 0);
        assert!(wins(0.9) > 990);
    }
}
