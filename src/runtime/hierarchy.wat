;; The table for the references of one hierarchy. Its first block is never used.

(table $kept_{TOP} (export "kept_{TOP}") 32 {TOP}ref)

(func $keep_{TOP} (param $reference {TOP}ref)
  (table.set $kept_{TOP} (call $push_slot) (local.get $reference)))

(func $fetch_{TOP} (result {TOP}ref)
  (table.get $kept_{TOP} (call $pop_slot)))

;; Most slots of a block are in other tables, and V8 takes far longer to write one than to read it.
(func $clear_{TOP} (param $slot i32)
  (loop $each
    (if (i32.eqz (ref.is_null (table.get $kept_{TOP} (local.get $slot))))
      (then (table.set $kept_{TOP} (local.get $slot) (ref.null {TOP}))))
    (br_if $each (i32.and (local.tee $slot (i32.add (local.get $slot) (i32.const 1))) (i32.const 31)))))
