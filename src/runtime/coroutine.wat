;; What include/asyncify_coroutine.h imports. A coroutine starts with a buffer's header, which is
;; followed by the stack pointer of whichever side is not running.

;; Stands for the module's first table.
(table $guest 0 funcref)

;; Runs a coroutine until it yields, and returns 0, or until it ends, and returns 1.
;; It needs no frame: an unwind for the host passes through, and the rewind calls it as before.
(func $coroutine_switch (param $coroutine ptr) (param $body ptr) (param $has_started i32) (result i32)
  (call $swap_stacks (local.get $coroutine)) ;; [stack]
  (if (select (i32.const 0) (local.get $has_started) (global.get $state))
    (then (call $start_rewind (local.get $coroutine))))
  (local.get $coroutine)
  (local.get $body)
  i32.wrap_ptr ;; [!table64]
  (call_indirect $guest (param ptr))
  (call $swap_stacks (local.get $coroutine)) ;; [stack]
  (if (i32.and (global.get $state) (ptr.eq (global.get $data) (local.get $coroutine)))
    (then
      (call $stop)
      (return (i32.const 0))))
  (i32.const 1))

(func $coroutine_yield (param $coroutine ptr)
  (if (global.get $state)
    (then (call $stop))
    (else (call $start_unwind (local.get $coroutine)))))

(func $coroutine_release (param $coroutine ptr)
  (call $release (local.get $coroutine)) ;; [references]
)

(func $swap_stacks (param $coroutine ptr)
  ({STACK}.load offset={HEADER} (local.get $coroutine))
  ({STACK}.store offset={HEADER} (local.get $coroutine) (global.get $stack_pointer))
  (global.set $stack_pointer))
