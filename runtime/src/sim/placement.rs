//! Choosing each stage's engine by simulating.

use super::{Outcome, Setup, SimError, simulate};
use crate::graph::Role;
use crate::profile::Budget;
use crate::{EngineKind, Graph, NodeId, Plan, PlanOptions};

/// Bounds the search on a large graph.
const MOST_CANDIDATES: usize = 64;
/// The model cannot tell smaller differences in latency, so the simpler placement stays.
const LEAST_GAIN: f64 = 0.05;
const LEAST_GAIN_NS: f64 = 500e3;

struct Candidate {
    graph: Graph,
    plan: Plan,
    outcome: Outcome,
}

impl Candidate {
    fn unmet(&self) -> usize {
        self.outcome.profile.budgets.iter().filter(|verdict| !verdict.is_met()).count()
    }

    /// By budgets, then by frames that are lost, then by the worst sink's latency.
    fn beats(&self, other: &Self) -> bool {
        let figures = |candidate: &Self| {
            let sinks = &candidate.outcome.profile.sinks;
            let lost: u64 = sinks.iter().map(|sink| sink.dropped + sink.failed).sum();
            let latency =
                sinks.iter().map(|sink| if sink.delivered > 0 { sink.latency.p99_ns } else { u64::MAX }).max();
            ((candidate.unmet(), lost), latency.unwrap_or(0) as f64)
        };
        let ((ours, our_latency), (theirs, their_latency)) = (figures(self), figures(other));
        ours < theirs || ours == theirs && their_latency - our_latency > LEAST_GAIN_NS.max(their_latency * LEAST_GAIN)
    }
}

/// The best of up to 64 placements, with its outcome, whose profile has the verdicts of `budgets`.
///
/// It starts from the plan that `options` give, and moves all stages or one group at a time. A stage stays where it is
/// if it names an engine, or has a declared cost, which says nothing of other engines.
#[doc(hidden)]
pub fn best_placement(
    graph: &Graph,
    options: &PlanOptions,
    setup: &Setup,
    budgets: &[Budget],
) -> Result<(Plan, Outcome), SimError> {
    let options = setup.plan_options(options);
    let judge = |graph: Graph, plan: Plan| {
        let mut outcome = simulate(&plan, setup, None)?;
        outcome.profile.budgets = budgets.iter().flat_map(|budget| budget.check(&outcome.profile)).collect();
        Ok::<_, SimError>(Candidate { graph, plan, outcome })
    };
    let is_free = |&id: &NodeId| {
        let node = graph.node(id);
        matches!(node.role, Role::Stage { .. }) && node.engine.is_none() && setup.cost(&node.name).is_none()
    };
    let mut best = judge(graph.clone(), Plan::new(graph, &options)?)?;
    let mut tried = vec![best.plan.structure()];
    'improved: loop {
        let groups = best.plan.steps().iter().map(|step| step.stages().filter_map(|name| graph.find(name)).collect());
        let groups: Vec<Vec<NodeId>> = [graph.ids().collect()].into_iter().chain(groups).collect();
        for (group, &engine) in
            groups.iter().flat_map(|group| EngineKind::ALL.iter().map(move |engine| (group, engine)))
        {
            if tried.len() == MOST_CANDIDATES {
                break 'improved;
            }
            let mut moved = best.graph.clone();
            group.iter().copied().filter(is_free).for_each(|stage| moved.place(stage, engine));
            // The board may lack the engine, the memory or a cost.
            let Some(plan) = Plan::new(&moved, &options).ok().filter(|plan| !tried.contains(&plan.structure())) else {
                continue;
            };
            tried.push(plan.structure());
            match judge(moved, plan) {
                Ok(candidate) if candidate.beats(&best) => {
                    best = candidate;
                    continue 'improved;
                }
                Err(error @ SimError::Broken { .. }) => return Err(error),
                _ => {}
            }
        }
        break;
    }
    Ok((best.plan, best.outcome))
}
