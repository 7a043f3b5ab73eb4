//! A guest whose calls are futures.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use wasmtime::{Result, format_err};

use super::imports::Import;
use super::{Guest, HostError, Resume, Step, Task, Value, Waiting};

/// A [`Guest`] whose calls are futures, for any executor. Clones share the guest.
///
/// Guest code runs inside `poll`, one call at a time. Dropping a future discards its task.
pub struct AsyncGuest<T: 'static>(Arc<Mutex<Shared<T>>>);

struct Shared<T: 'static> {
    guest: Guest<T>,
    /// Pause points in each time slice, or 0.
    slice: u64,
    /// The tasks that wait for a newer one to end, and those that wait for room to start.
    blocked: BTreeMap<Task, Waker>,
    unstarted: BTreeMap<Task, Waker>,
}

impl<T> Clone for AsyncGuest<T> {
    fn clone(&self) -> Self {
        AsyncGuest(self.0.clone())
    }
}

impl<T> AsyncGuest<T> {
    /// Takes over a guest, with any tasks that it has. [`finish`](Self::finish) drives those.
    pub fn new(guest: Guest<T>) -> Self {
        AsyncGuest(Arc::new(Mutex::new(Shared {
            guest,
            slice: 0,
            blocked: BTreeMap::new(),
            unstarted: BTreeMap::new(),
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Shared<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `action` the guest, in which no call is running: to use its memory, or take a snapshot.
    pub fn with<R>(&self, action: impl FnOnce(&mut Guest<T>) -> R) -> R {
        action(&mut self.lock().guest)
    }

    /// Makes each call yield to the executor after this many pause points. Calls then run in the middle
    /// of each other, as threads would. The module must be rewritten with `--preempt`.
    pub fn set_time_slice(&self, points: u64) -> Result<()> {
        let mut shared = self.lock();
        shared.guest.set_countdown(points).map(|_| shared.slice = points)
    }

    /// Calls an export.
    pub async fn call(&self, export: &str, arguments: &[Value]) -> Result<Vec<Value>> {
        let task = self.lock().guest.create(export, arguments)?;
        self.finish(task).await
    }

    /// Drives a task to its end. If it is suspended in an import, that is called again.
    pub async fn finish(&self, task: Task) -> Result<Vec<Value>> {
        let _ending = Ending(self, task);
        let mut how = Some(Resume::Again);
        loop {
            if let Step::Done(results) =
                poll_fn(|context| self.lock().step(task, &mut how, context.waker())).await?
            {
                return Ok(results);
            }
            let call = self.with(|guest| {
                let Waiting::Import { name, arguments } = guest.waiting(task)? else { return Ok(None) };
                match guest.imports.suspending.get(name).map(|import| &**import) {
                    Some(Import::Awaited(function)) => Ok(Some((function.clone(), arguments.to_vec()))),
                    _ => Err(format_err!("{name} has suspended, and has no future to wait for")),
                }
            })?;
            how = Some(match call {
                Some((function, arguments)) => {
                    function(self.clone(), arguments).await.map_or_else(Resume::Fail, Resume::With)
                }
                None => {
                    yield_now().await;
                    Resume::Again
                }
            });
        }
    }
}

impl<T> Shared<T> {
    /// Resumes a task if it is its turn.
    fn step(&mut self, task: Task, how: &mut Option<Resume>, waker: &Waker) -> Poll<Result<Step>> {
        if self.guest.is_blocked(task) {
            self.blocked.insert(task, waker.clone());
            return Poll::Pending;
        }
        if self.slice > 0 {
            self.guest.set_countdown(self.slice)?;
        }
        match self.guest.resume(task, how.take().unwrap_or(Resume::Again)) {
            Err(error)
                if matches!(error.downcast_ref(), Some(HostError::Blocked))
                    && self.guest.calls.contains_key(&task) =>
            {
                self.unstarted.insert(task, waker.clone());
                Poll::Pending
            }
            result => {
                // There may be room for the next one too.
                if self.unstarted.remove(&task).is_some() || !matches!(result, Ok(Step::Suspended(_))) {
                    self.wake();
                }
                Poll::Ready(result)
            }
        }
    }

    /// Wakes what may have been waiting for the task that ended last.
    fn wake(&mut self) {
        let uncovered = self.guest.stacks.as_mut().and_then(|stacks| stacks.uncovered.take());
        uncovered.and_then(|task| self.blocked.remove(&task)).into_iter().for_each(Waker::wake);
        self.unstarted.values().take(1).for_each(Waker::wake_by_ref);
    }
}

/// Discards a task that has not ended, and wakes what may have been waiting for it.
struct Ending<'a, T: 'static>(&'a AsyncGuest<T>, Task);

impl<T> Drop for Ending<'_, T> {
    fn drop(&mut self) {
        let mut shared = self.0.lock();
        let Shared { guest, blocked, unstarted, .. } = &mut *shared;
        if guest.calls.contains_key(&self.1) {
            _ = guest.discard(self.1);
        }
        blocked.remove(&self.1);
        unstarted.remove(&self.1);
        shared.wake();
    }
}

async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
