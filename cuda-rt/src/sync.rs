//! How this crate takes its locks.

/// Takes a lock even if it is poisoned. What this crate's locks guard is whole between any two statements, so poisoning
/// has nothing to protect.
pub fn unpoisoned<T>(result: std::sync::LockResult<T>) -> T {
    result.unwrap_or_else(std::sync::PoisonError::into_inner)
}
