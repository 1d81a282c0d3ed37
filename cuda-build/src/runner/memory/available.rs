//! Asks Linux how much more memory this process and its children can have: the machine's, and that of each control group
//! that it is in, as in a container.

use std::fs;
use std::path::{Path, PathBuf};

/// Where one version of control groups keeps its figures.
struct Layout {
    mount: &'static str,
    /// The files that limit a group. Each has a number, or a word if there is no limit.
    limits: &'static [&'static str],
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel gives up before it kills.
    cached: [&'static str; 2],
}

const VERSION_1: Layout = Layout {
    mount: "sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cached: ["total_inactive_file", "total_active_file"],
};

const VERSION_2: Layout = Layout {
    mount: "sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    cached: ["inactive_file", "active_file"],
};

/// The free bytes, or `None` on a system that does not tell.
pub fn free_bytes() -> Option<u64> {
    free_bytes_under(Path::new("/"))
}

/// Whether the kernel would kill the whole build with a step, as it does on Kubernetes, so that nothing could be retried.
pub fn is_killed_as_a_group() -> bool {
    is_killed_as_a_group_under(Path::new("/"))
}

fn is_killed_as_a_group_under(root: &Path) -> bool {
    groups_under(root).iter().any(|group| read(&group.folder.join("memory.oom.group")).trim() == "1")
}

fn free_bytes_under(root: &Path) -> Option<u64> {
    let of_machine = field(&read(&root.join("proc/meminfo")), "MemAvailable:").map(|kib| kib.saturating_mul(1024));
    let of_groups = groups_under(root).into_iter().filter_map(|Group { layout, folder }| layout.free_in(&folder));
    of_groups.chain(of_machine).min()
}

struct Group {
    layout: &'static Layout,
    folder: PathBuf,
}

/// The groups of this process, and those above them.
fn groups_under(root: &Path) -> Vec<Group> {
    let mut groups = Vec::new();
    for Membership { layout, group } in read(&root.join("proc/self/cgroup")).lines().filter_map(membership) {
        // A container may see its own group as the root, whatever its path is said to be.
        let folders = Path::new(group).ancestors().map(|group| root.join(layout.mount).join(group));
        groups.extend(folders.map(|folder| Group { layout, folder }));
    }
    groups
}

struct Membership<'a> {
    layout: &'static Layout,
    /// Its path below the mount.
    group: &'a str,
}

/// Reads a line like `4:memory:/a/b`, or `0::/a/b` in version 2.
fn membership(line: &str) -> Option<Membership<'_>> {
    let (_, after_number) = line.split_once(':')?;
    let (controllers, group) = after_number.split_once(':')?;
    let layout = match controllers {
        "" => &VERSION_2,
        _ if controllers.split(',').any(|controller| controller == "memory") => &VERSION_1,
        _ => return None,
    };
    Some(Membership { layout, group: group.trim_start_matches('/') })
}

impl Layout {
    fn free_in(&self, group: &Path) -> Option<u64> {
        let number = |file: &str| read(&group.join(file)).trim().parse::<u64>().ok();
        let statistics = read(&group.join("memory.stat"));
        // In version 1, this is all that a container sees of the limit of a group above its own.
        let inherited = field(&statistics, "hierarchical_memory_limit");
        let limit = self.limits.iter().filter_map(|file| number(file)).chain(inherited).min()?;
        let cached = self.cached.iter().filter_map(|name| field(&statistics, name));
        let used = cached.fold(number(self.usage).unwrap_or(0), u64::saturating_sub);
        Some(limit.saturating_sub(used))
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The number after `name`, in lines of a name and a number.
pub(super) fn field(text: &str, name: &str) -> Option<u64> {
    let line = text.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

/// Reads the kernel's lines, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    membership(text);
    field(text, "a");
}

#[test]
fn the_tightest_of_the_machine_and_its_groups_holds() {
    let free_with = |files: &[(&str, &str)]| {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   10 kB\n")].iter().chain(files) {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        }
        free_bytes_under(root.path())
    };
    assert_eq!(free_with(&[]), Some(10240));
    assert_eq!(free_with(&[("proc/meminfo", "")]), None);
    let limited_parent = [
        ("proc/self/cgroup", "0::/a/b\n"),
        ("sys/fs/cgroup/a/b/memory.max", "max\n"),
        ("sys/fs/cgroup/a/memory.max", "5000\n"),
        ("sys/fs/cgroup/a/memory.current", "3000\n"),
        ("sys/fs/cgroup/a/memory.stat", "anon 1\ninactive_file 700\nactive_file 300\n"),
    ];
    assert_eq!(free_with(&limited_parent), Some(3000));
    let container_of_version_1 = [
        ("proc/self/cgroup", "5:cpu:/other\n4:memory,x:/docker/unseen\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n"),
        ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1500\n"),
    ];
    assert_eq!(free_with(&container_of_version_1), Some(2500));
    let limited_from_above = [
        ("proc/self/cgroup", "4:memory:/ecs/task/container\n"),
        ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1500\n"),
        ("sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 3500\n"),
    ];
    assert_eq!(free_with(&limited_from_above), Some(2000));
}

#[test]
fn a_group_that_is_killed_as_a_whole_is_noticed() {
    let root = tempfile::tempdir().unwrap();
    for folder in ["proc/self", "sys/fs/cgroup"] {
        fs::create_dir_all(root.path().join(folder)).unwrap();
    }
    fs::write(root.path().join("proc/self/cgroup"), "0::/\n").unwrap();
    for (setting, expected) in [("0\n", false), ("1\n", true)] {
        fs::write(root.path().join("sys/fs/cgroup/memory.oom.group"), setting).unwrap();
        assert_eq!(is_killed_as_a_group_under(root.path()), expected);
    }
}
