//! Which GPUs get a cubin, a JIT compile or nothing.

use crate::entry::cli::table::table;
use cuda_image::{Capability, Device, EntryKind, FallbackStrategy, Image, Version, select};
use serde_json::{Value, json};

const GPUS: [(&str, u32); 15] = [
    ("Maxwell (GTX 900)", 52),
    ("Pascal (P100)", 60),
    ("Pascal (GTX 10)", 61),
    ("Volta (V100)", 70),
    ("Turing (T4, RTX 20)", 75),
    ("Ampere (A100)", 80),
    ("Ampere (RTX 30)", 86),
    ("Ampere (Orin)", 87),
    ("Ada (L4, RTX 40)", 89),
    ("Hopper (H100)", 90),
    ("Blackwell (B200)", 100),
    ("Blackwell (B300)", 103),
    ("Blackwell (Thor)", 110),
    ("Blackwell (RTX 50)", 120),
    ("later generations", LATER),
];
const LATER: u32 = 990;
const OUTCOMES: [&str; 3] = ["cubin", "JIT", "nothing"];

pub struct Coverage {
    driver: Version,
    /// For each GPU, the fatbins with each outcome.
    counts: [[usize; 3]; GPUS.len()],
}

fn capability(number: u32) -> Capability {
    Capability::new(number / 10, number % 10)
}

impl Coverage {
    pub fn new(driver: Version) -> Self {
        Self { driver, counts: Default::default() }
    }

    pub fn add(&mut self, images: &[Image]) {
        // An empty fatbin asks nothing of any GPU.
        for ((_, number), counts) in GPUS.iter().zip(&mut self.counts).filter(|_| !images.is_empty()) {
            let ranked =
                select(images, Device::new(capability(*number), self.driver), FallbackStrategy::default()).ranked;
            counts[ranked.first().map_or(2, |&best| usize::from(images[best].kind == EntryKind::Ptx))] += 1;
        }
    }

    fn rows(&self) -> impl Iterator<Item = (&str, Option<String>, [usize; 3])> {
        let known = |number| (number != LATER).then(|| capability(number).to_string());
        GPUS.into_iter().zip(self.counts).map(move |((name, number), counts)| (name, known(number), counts))
    }

    pub fn json(&self) -> Value {
        let row = |(gpu, capability, [cubin, jit, nothing]): (_, _, [usize; 3])| json!({ "gpu": gpu, "capability": capability, "cubin": cubin, "jit": jit, "nothing": nothing });
        self.rows().map(row).collect()
    }

    pub fn text(&self) -> String {
        let rows = self.rows().map(|(name, capability, counts)| {
            let found: Vec<_> = OUTCOMES.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect();
            let outcome = match found[..] {
                [] => OUTCOMES[2].to_owned(),
                [(outcome, _)] => outcome.to_owned(),
                _ => cuda_image::__private::list(
                    found.iter().map(|(outcome, count)| format!("{outcome} for {count} fatbins")),
                ),
            };
            [name.to_owned(), capability.unwrap_or_default(), outcome]
        });
        format!("\nCoverage\n{}", table(["GPU", ">capability", "gets"], rows))
    }
}
