//! Explains which image of a fatbin one GPU would load, for `--device`.

use crate::entry::cli::table::table;
use cuda_image::{Arch, Device, EntryKind, FallbackStrategy, Image, select};

#[derive(Clone, Default)]
pub struct Verdict {
    /// The image's place in the order of loading, unless it is refused.
    pub rank: Option<usize>,
    pub reason: String,
}

/// The verdict on each image, in the images' order.
pub fn judge(images: &[Image], device: Device) -> Vec<Verdict> {
    let selection = select(images, device, FallbackStrategy::default());
    let mut verdicts = vec![Verdict::default(); images.len()];
    for (rank, &index) in selection.ranked.iter().enumerate() {
        let image = images[index];
        let best = images[selection.ranked[0]];
        let reason = if image.kind != best.kind || image.arch != best.arch {
            format!("fits, but the {best} comes first")
        } else if best.kind == EntryKind::Ptx {
            "would load, after a JIT compile".to_owned()
        } else {
            "would load".to_owned()
        };
        verdicts[index] = Verdict { rank: Some(rank), reason };
    }
    for (index, refusal) in &selection.refused {
        verdicts[*index].reason = format!("refused: {refusal}");
    }
    verdicts
}

pub fn text(arch: Arch, images: &[Image], verdicts: &[Verdict]) -> String {
    let any_loads = verdicts.iter().any(|verdict| verdict.rank.is_some());
    let outcome = if any_loads { "" } else { ", nothing would load" };
    let rows = images.iter().zip(verdicts).map(|(image, verdict)| [image.to_string(), verdict.reason.clone()]);
    format!("\nOn {arch}{outcome}\n{}", table(["", ""], rows))
}
