//! A detector that has no model, and the stages that stand in for it.

use super::Entry;
use crate::Error;
use crate::error::suggest;

/// A stage's `otherwise`.
#[derive(Clone)]
pub(super) struct StandIn {
    pub(super) name: String,
    pub(super) is_needed: bool,
}

/// Removes each stage that has a stand-in, or that stand-in, and the stages that only the removed one read.
pub(super) fn choose<A, B>(stages: &mut Vec<Entry<A>>, sinks: &mut [Entry<B>]) -> Result<(), Error> {
    while let Some((index, StandIn { name, is_needed })) =
        stages.iter_mut().enumerate().find_map(|(index, stage)| Some((index, stage.stand_in.take()?)))
    {
        let own = stages[index].name.clone();
        let others = || stages.iter().map(|stage| &*stage.name).filter(|other| *other != own);
        if others().all(|other| other != name) {
            let error = Error::new(format!("no other stage is named {name:?}"), suggest(&name, others()));
            return Err(stages[index].blame(error.at_key("otherwise")));
        }
        if is_needed {
            stages.iter_mut().for_each(|stage| stage.rewire(&own, &name));
            sinks.iter_mut().for_each(|sink| sink.rewire(&own, &name));
        }
        let mut doubtful = vec![if is_needed { own } else { name }];
        while let Some(name) = doubtful.pop() {
            let is_standing_by =
                |stage: &Entry<A>| stage.stand_in.as_ref().is_some_and(|stand_in| stand_in.name == name);
            let is_read = stages.iter().any(|stage| stage.depends_on(&name) || is_standing_by(stage))
                || sinks.iter().any(|sink| sink.depends_on(&name));
            if let Some(index) = stages.iter().position(|stage| stage.name == name).filter(|_| !is_read) {
                let removed = stages.remove(index);
                doubtful.extend(removed.inputs().iter().chain(&removed.when).cloned());
            }
        }
    }
    Ok(())
}
