//! How much host memory this process can have.

use std::path::Path;
use std::sync::LazyLock;

use super::{MemoryError, MemoryKind};

/// The least limit of the process's control group and those above it, which is how containers and systemd set one.
fn control_group_limit(membership: &str, root: &Path) -> Option<usize> {
    let group = membership.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |group: &Path| std::fs::read_to_string(root.join(group).join("memory.max")).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(limit).min()
}

fn least_limit() -> Option<(usize, &'static str)> {
    // SAFETY: plain queries.
    let [pages, page] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let physical = usize::try_from(pages.saturating_mul(page)).ok().filter(|_| pages > 0);
    let mut addresses = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: there is room for the result, which a failure leaves alone.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut addresses) };
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = [
        (physical, "the machine has"),
        (usize::try_from(addresses.rlim_cur).ok(), "`ulimit -v` allows"),
        (control_group_limit(&membership, Path::new("/sys/fs/cgroup")), "the process's control group allows"),
    ];
    limits.into_iter().filter_map(|(bytes, what)| Some((bytes?, what))).min()
}

/// Refuses more than the process can have. The system would grant it, and kill the process when it is written.
pub(crate) fn check_physical(bytes: usize) -> Result<(), MemoryError> {
    static LIMIT: LazyLock<Option<(usize, &str)>> = LazyLock::new(least_limit);
    match *LIMIT {
        Some((limit, what)) if bytes > limit => {
            Err(MemoryError::Exhausted { bytes, kind: MemoryKind::Host, reason: format!("{what} {limit}") })
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (group, limit) in [("slice", "4096\n"), ("slice/unit", "max\n"), ("other", "1\n")] {
            std::fs::create_dir(root.path().join(group)).unwrap();
            std::fs::write(root.path().join(group).join("memory.max"), limit).unwrap();
        }
        assert_eq!(control_group_limit("1:cpu:/other\n0::/slice/unit\n", root.path()), Some(4096));
        assert_eq!(control_group_limit("0::/\n", root.path()), None);
    }
}
