#pragma once

// Several bundles include this, and share one Rust type for it.
struct Point {
    float x, y;
};
