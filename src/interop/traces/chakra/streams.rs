//! The dependencies that a recording leaves to the order of its CUDA streams.

use indexmap::IndexSet;

use super::order::Needs;
use super::tasks::{Communicator, PEER, Task};
use crate::scenario::{Error, suggest};

/// Makes each kernel wait for the compute launched before it, or else every collective would begin
/// at time 0. It also waits for earlier communication in the groups that are named `blocking`.
pub(super) fn add_order(
    tasks: &[Vec<Task>],
    needs: &mut [Needs],
    communicators: &IndexSet<Communicator>,
    blocking: &[String],
) -> Result<(), Error> {
    let names = IndexSet::<&str>::from_iter(communicators.iter().map(|each| each.name.as_str()));
    let names = Vec::from_iter(names.into_iter().chain([PEER]));
    if let Some(name) = blocking.iter().find(|name| !names.contains(&name.as_str())) {
        let cause = format!("the trace has no group `{name}`");
        return Err(Error::new("--blocking", cause, suggest(name, &names)));
    }
    for (tasks, needs) in tasks.iter().zip(needs) {
        let mut last = None;
        for ((at, task), needs) in (0..).zip(tasks).zip(needs) {
            let blocks = match task {
                Task::Nothing => continue,
                Task::Compute(_) => true,
                Task::Communicate { series, .. } => {
                    blocking.iter().any(|name| name == series.name(communicators))
                }
            };
            needs.extend(if blocks { last.replace(at) } else { last });
        }
    }
    Ok(())
}
