;; The table for the references of one hierarchy. Its first block is never used.

(table $kept_{TOP} (export "kept_{TOP}") 32 {TOP}ref)

(func $keep_{TOP} (param $reference {TOP}ref)
  (table.set $kept_{TOP} (call $push_slot) (local.get $reference)))

(func $fetch_{TOP} (result {TOP}ref)
  (table.get $kept_{TOP} (call $pop_slot)))
