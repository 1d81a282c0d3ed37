#![no_main]

use cuda_image::{Arch, ArchList};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(Ok(targets)) = text.parse::<ArchList>().map(|list| list.resolve(true, |_| Ok::<_, ()>(Vec::new()))) {
        assert!(targets.archs().iter().all(|arch| arch.to_string().parse::<Arch>() == Ok(*arch)));
    }
});
