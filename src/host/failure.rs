//! Passes an error of the host through the guest as an exception, so that cleanups run.

use wasmtime::{AsContextMut, Error, ExnRef, ExnRefPre, ExnType, FuncType, RootScope, Tag, TagType};

use super::guest::Call;
use super::switch::Outcome;
use super::{Guest, HostError};

impl<T> Guest<T> {
    pub(super) fn exception_for(&mut self, error: Error, call: &mut Call) -> Outcome {
        let mut create = || {
            let mut scope = RootScope::new(&mut self.store);
            if self.failure_tag.is_none() {
                let ty = TagType::new(FuncType::new(self.program.module().engine(), [], []));
                self.failure_tag = Some((
                    Tag::new(&mut scope, &ty).ok()?,
                    ExnRefPre::new(&mut scope, ExnType::from_tag_type(&ty).ok()?),
                ));
            }
            let (tag, allocator) = self.failure_tag.as_ref()?;
            Some((*tag, ExnRef::new(&mut scope, allocator, tag, &[]).ok()?.to_owned_rooted(&mut scope).ok()?))
        };
        // An engine without exceptions runs no guest that has cleanups.
        let Some((tag, exception)) = create() else { return Outcome::Trap(error) };
        call.failure = Some(Box::new((tag, error)));
        Outcome::Throw(exception)
    }

    /// Takes an exception that has left the guest out of the store.
    pub(super) fn explain(&mut self, error: Error, call: &mut Call) -> Error {
        let mut scope = RootScope::new(&mut self.store);
        let Some(exception) = scope.as_context_mut().take_pending_exception() else {
            return error;
        };
        match (call.failure.take().map(|failure| *failure), exception.tag(&mut scope)) {
            (Some((ours, failure)), Ok(tag)) if Tag::eq(&ours, &tag, &scope) => failure,
            _ => exception
                .to_owned_rooted(scope)
                .map_or(error, |exception| HostError::Exception(exception).into()),
        }
    }
}
