//! The memory limits of the process's cgroup and its ancestors, in v1 or v2.
//!
//! `sysinfo` gives either the anonymous memory of the process's own cgroup, which omits its siblings,
//! or the total usage of each ancestor, which includes the reclaimable page cache.

use std::fs;
use std::path::Path;

use super::Bytes;

/// The limit of one cgroup.
#[derive(Debug, PartialEq)]
pub(crate) struct CgroupLimit {
    pub limit: Bytes,
    /// The limit, less the anonymous memory of the cgroup and its descendants.
    pub available: Bytes,
    /// Whether it is the cgroup of a Slurm job, or lies below one.
    pub is_slurm_job: bool,
}

/// cgroup v1 writes "no limit" as a number near 2^63.
const MAX_LIMIT: u64 = 1 << 62;

/// The limits that apply to this process. Empty on systems without cgroups.
pub(crate) fn read_cgroup_limits() -> Vec<CgroupLimit> {
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    read_hierarchy(&membership, Path::new("/sys/fs/cgroup"))
}

/// `membership` has the format of `/proc/self/cgroup`. In a container, only the last ancestors may
/// exist under `mount`.
fn read_hierarchy(membership: &str, mount: &Path) -> Vec<CgroupLimit> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let fields = line.split_once(':').and_then(|(_, rest)| rest.split_once(':'));
        let Some((controllers, path)) = fields else { continue };
        let (root, limit_file, usage_key) = match controllers {
            "" => (mount.to_owned(), "memory.max", "anon "),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes", "total_rss ")
            }
            _ => continue,
        };
        let read_limit = |cgroup: &Path| {
            let read_file = |name| fs::read_to_string(root.join(cgroup).join(name)).ok();
            let limit: u64 = read_file(limit_file)?.trim().parse().ok()?;
            let statistics = read_file("memory.stat").unwrap_or_default();
            let usage =
                statistics.lines().find_map(|line| line.strip_prefix(usage_key)?.parse().ok());
            let has_component =
                |prefix| cgroup.iter().any(|name| name.to_string_lossy().starts_with(prefix));
            (limit < MAX_LIMIT).then(|| CgroupLimit {
                limit: Bytes(limit),
                available: Bytes(limit.saturating_sub(usage.unwrap_or(0))),
                is_slurm_job: has_component("job_"),
            })
        };
        limits.extend(Path::new(path.trim_start_matches('/')).ancestors().filter_map(read_limit));
    }
    limits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_count_against_an_ancestors_limit_and_the_page_cache_does_not() {
        for (membership, root, limit_file, no_limit, usage_key) in [
            ("0::/slurm/job_7/step_0", "", "memory.max", "max", "anon"),
            (
                "1:cpu:/\n4:memory:/slurm/job_7/step_0",
                "memory",
                "memory.limit_in_bytes",
                "9223372036854771712",
                "total_rss",
            ),
        ] {
            let mount = tempfile::tempdir().unwrap();
            for (cgroup, limit, usage) in [
                ("slurm/job_7/step_0", no_limit, 10),
                ("slurm/job_7", "1000", 700),
                ("", "5000", 900),
            ] {
                let directory = mount.path().join(root).join(cgroup);
                fs::create_dir_all(&directory).unwrap();
                fs::write(directory.join(limit_file), format!("{limit}\n")).unwrap();
                fs::write(
                    directory.join("memory.stat"),
                    format!("file 200\n{usage_key} {usage}\n"),
                )
                .unwrap();
            }
            let expected = [
                CgroupLimit { limit: Bytes(1000), available: Bytes(300), is_slurm_job: true },
                CgroupLimit { limit: Bytes(5000), available: Bytes(4100), is_slurm_job: false },
            ];
            assert_eq!(read_hierarchy(membership, mount.path()), expected);
        }
    }
}
