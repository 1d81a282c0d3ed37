//! Works out which well-known GPUs would get a cubin, a JIT compile or nothing.

use crate::entry::cli::table::table;
use cuda_image::__private::list;
use cuda_image::{Capability, Device, EntryKind, FallbackStrategy, Image, Version, select};
use serde_json::{Value, json};

/// The name and the architecture number of each GPU.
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
/// Stands for any GPU that is newer than those we know.
const LATER: u32 = 990;

pub struct Coverage {
    driver: Version,
    rows: Vec<Row>,
}

/// One GPU, and how many fatbins give it each outcome.
struct Row {
    gpu: &'static str,
    number: u32,
    cubin: usize,
    jit: usize,
    nothing: usize,
}

impl Coverage {
    pub fn new(driver: Version) -> Self {
        let rows = GPUS.map(|(gpu, number)| Row { gpu, number, cubin: 0, jit: 0, nothing: 0 });
        Self { driver, rows: rows.into() }
    }

    /// Counts one fatbin.
    pub fn add(&mut self, images: &[Image]) {
        // An empty fatbin asks nothing of any GPU.
        if images.is_empty() {
            return;
        }
        for row in &mut self.rows {
            let device = Device::new(row.capability(), self.driver);
            let selection = select(images, device, FallbackStrategy::default());
            match selection.ranked.first() {
                Some(&best) if images[best].kind == EntryKind::Ptx => row.jit += 1,
                Some(_) => row.cubin += 1,
                None => row.nothing += 1,
            }
        }
    }

    pub fn json(&self) -> Value {
        self.rows.iter().map(Row::json).collect()
    }

    pub fn text(&self) -> String {
        let rows = self.rows.iter().map(Row::cells);
        format!("\nCoverage\n{}", table(["GPU", ">capability", "gets"], rows))
    }
}

impl Row {
    fn capability(&self) -> Capability {
        Capability::new(self.number / 10, self.number % 10)
    }

    /// The capability as text, unless it is made up.
    fn shown_capability(&self) -> Option<String> {
        (self.number != LATER).then(|| self.capability().to_string())
    }

    fn json(&self) -> Value {
        json!({
            "gpu": self.gpu,
            "capability": self.shown_capability(),
            "cubin": self.cubin,
            "jit": self.jit,
            "nothing": self.nothing,
        })
    }

    fn cells(&self) -> [String; 3] {
        let mut outcomes = vec![("cubin", self.cubin), ("JIT", self.jit), ("nothing", self.nothing)];
        outcomes.retain(|(_, count)| *count > 0);
        let gets = match outcomes[..] {
            [] => "nothing".to_owned(),
            [(outcome, _)] => outcome.to_owned(),
            _ => list(outcomes.iter().map(|(outcome, count)| format!("{outcome} for {count} fatbins"))),
        };
        [self.gpu.to_owned(), self.shown_capability().unwrap_or_default(), gets]
    }
}
