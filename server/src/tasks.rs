//! Work that runs apart from the request that asked for it.

use std::{panic::resume_unwind, sync::LazyLock, thread};

use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The work that a shutdown waits for, and the signal that one has begun.
#[derive(Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    stopping: CancellationToken,
}

impl Tasks {
    /// Starts `work`, which a shutdown will wait for.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(work);
    }

    /// Runs `work` to its end, even if the caller is dropped because its client left.
    pub async fn complete<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        join(self.tracker.spawn(work)).await
    }

    /// Completes once a shutdown has begun.
    pub async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Begins the shutdown, and waits for all work to end.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Runs `work` off the threads that serve requests.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(work)).await
}

/// Deals `items` out to a thread for each core, and gives what `work` makes of each share. It blocks.
pub fn in_shares<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(Vec<&'a T>) -> R + Sync,
) -> Vec<R> {
    let (shares, work) = (cores().min(items.len()), &work);
    thread::scope(|scope| {
        let share = |first| Vec::from_iter(items.iter().skip(first).step_by(shares));
        let threads = Vec::from_iter(
            (0..shares)
                .map(share)
                .map(|it| scope.spawn(move || work(it))),
        );
        let results = threads.into_iter().map(|thread| thread.join());
        results
            .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

async fn join<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => resume_unwind(panic),
        // Only the runtime's end cancels a task, and it drops this one too.
        Err(Err(_)) => std::future::pending().await,
    }
}
