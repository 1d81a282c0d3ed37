//! The result of a job that the [scheduler](super::scheduler) will run, and a way to wait for several at once.
//!
//! These futures use no waker. The scheduler polls the whole pipeline whenever a job ends, which is the only thing that
//! they can be waiting for.

use crate::base::error::Result;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

/// A job's result, to be awaited. The job runs whether or not it is awaited, and each clone gives the same result.
#[derive(Clone)]
pub struct Job<T> {
    pub(super) state: Arc<JobState<T>>,
}

/// What a job shares with those who await it.
pub(super) struct JobState<T> {
    pub result: OnceLock<Result<T>>,
    pub may_fail: AtomicBool,
}

impl<T> Job<T> {
    /// Says that the pipeline goes on if this job fails, so that its error is never reported in the place of another's.
    pub fn may_fail(self) -> Self {
        self.state.may_fail.store(true, Ordering::Relaxed);
        self
    }
}

impl<T: Clone> Future for Job<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        match self.state.result.get() {
            Some(result) => Poll::Ready(result.clone()),
            None => Poll::Pending,
        }
    }
}

/// The results of all the futures, which make progress side by side, in their order. The first error ends the wait.
pub async fn all<T>(futures: impl IntoIterator<Item: Future<Output = Result<T>>>) -> Result<Vec<T>> {
    let mut futures: Vec<_> = futures.into_iter().map(Box::pin).collect();
    let mut results: Vec<Option<T>> = futures.iter().map(|_| None).collect();
    poll_fn(|context| {
        for (future, result) in futures.iter_mut().zip(&mut results) {
            if result.is_none()
                && let Poll::Ready(outcome) = future.as_mut().poll(context)
            {
                *result = Some(outcome?);
            }
        }
        if results.iter().any(Option::is_none) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(results.drain(..).flatten().collect()))
    })
    .await
}

/// Like [`all`], for two futures with different results.
pub async fn both<A, B>(
    first: impl Future<Output = Result<A>>,
    second: impl Future<Output = Result<B>>,
) -> Result<(A, B)> {
    let mut first_result = None;
    let mut second_result = None;
    let steps: [Pin<Box<dyn Future<Output = Result<()>>>>; 2] = [
        Box::pin(async { first.await.map(|result| first_result = Some(result)) }),
        Box::pin(async { second.await.map(|result| second_result = Some(result)) }),
    ];
    all(steps).await?;
    Ok(first_result.zip(second_result).expect("both futures have ended"))
}
