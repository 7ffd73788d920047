//! What Slurm has granted this task. Many clusters enforce it by polling, not through cgroups.

use crate::memory::{Bytes, read_cgroup_limits};

/// Each is `None` outside a job, or if the job has no such limit.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Grant {
    pub cpus: Option<usize>,
    pub memory: Option<Bytes>,
}

impl Grant {
    pub fn from_environment() -> Self {
        let job_cgroups = read_cgroup_limits().into_iter().filter(|cgroup| cgroup.is_slurm_job);
        let cgroup_limit = job_cgroups.map(|cgroup| cgroup.limit).max();
        Self::read(|name| std::env::var(format!("SLURM_{name}")).ok(), cgroup_limit)
    }

    /// `cgroup_limit` is the job's memory on this node, if a cgroup enforces it.
    fn read(get_variable: impl Fn(&str) -> Option<String>, cgroup_limit: Option<Bytes>) -> Self {
        // Zero means no limit.
        let get_number =
            |name| get_variable(name)?.parse::<u32>().ok().filter(|&n| n > 0).map(u64::from);
        let node_index = get_number("NODEID").unwrap_or(0);
        // The tasks that `srun` starts on a node share the job's memory. A batch script has it all.
        let step_task_count =
            get_variable("STEP_TASKS_PER_NODE").and_then(|list| get_task_count(&list, node_index));
        let task_count = step_task_count.unwrap_or(1);
        let node_cpus = get_number("CPUS_ON_NODE");
        let cpus = get_number("CPUS_PER_TASK").or(node_cpus.map(|cpus| (cpus / task_count).max(1)));
        let memory_cpus = if step_task_count.is_some() { cpus } else { node_cpus.or(cpus) };
        let gpu_count = get_number("GPUS_ON_NODE").unwrap_or(1);
        let megabytes = [
            get_number("MEM_PER_NODE").map(|total| total / task_count),
            get_number("MEM_PER_CPU").map(|per_cpu| per_cpu * memory_cpus.unwrap_or(1)),
            get_number("MEM_PER_GPU").map(|per_gpu| per_gpu * gpu_count / task_count),
        ];
        // A job sets one of them. Any other is inherited from the submitting shell, and must not
        // lower the limit.
        let megabytes = megabytes.into_iter().flatten().max();
        let memory = cgroup_limit
            .map(|limit| Bytes(limit.0 / task_count))
            .or(megabytes.map(|megabytes| Bytes(megabytes.saturating_mul(1 << 20))));
        Self { cpus: cpus.map(|cpus| cpus as usize), memory }
    }
}

/// The entry for `node_index` in a list such as `4(x2),3`, which stands for 4, 4, 3.
fn get_task_count(list: &str, mut node_index: u64) -> Option<u64> {
    for entry in list.split(',') {
        let (task_count, node_count) = entry.split_once("(x").unwrap_or((entry, "1"));
        match node_index.checked_sub(node_count.trim_end_matches(')').parse().ok()?) {
            Some(remaining) => node_index = remaining,
            None => return task_count.parse().ok().filter(|&count| count > 0),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Grant;

    fn read_grant(variables: &str, cgroup_limit: &str) -> Grant {
        let get_variable = |name: &str| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
        };
        Grant::read(get_variable, cgroup_limit.parse().ok())
    }

    #[test]
    fn a_task_gets_its_fraction_of_the_node() {
        for (variables, cpus, memory) in [
            ("", None, ""),
            ("MEM_PER_NODE=0 CPUS_ON_NODE=many", None, ""),
            ("MEM_PER_NODE=4096 CPUS_ON_NODE=6", Some(6), "4G"),
            ("MEM_PER_CPU=512 CPUS_PER_TASK=4 CPUS_ON_NODE=8", Some(4), "4G"),
            ("MEM_PER_CPU=512 CPUS_PER_TASK=4 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=2", Some(4), "2G"),
            ("MEM_PER_GPU=8192 GPUS_ON_NODE=2", None, "16G"),
            ("MEM_PER_NODE=8192 MEM_PER_CPU=100 CPUS_ON_NODE=2", Some(2), "8G"),
            (
                "MEM_PER_NODE=4096 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4(x2),2 NODEID=1",
                Some(2),
                "1G",
            ),
            (
                "MEM_PER_NODE=4096 CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4(x2),2 NODEID=2",
                Some(4),
                "2G",
            ),
        ] {
            let expected = Grant { cpus, memory: memory.parse().ok() };
            assert_eq!(read_grant(variables, ""), expected, "{variables}");
        }
    }

    #[test]
    fn the_jobs_cgroup_overrides_the_variables() {
        let actual = read_grant("MEM_PER_NODE=512 STEP_TASKS_PER_NODE=2", "8G");
        assert_eq!(actual.memory, "4G".parse().ok());
    }
}
