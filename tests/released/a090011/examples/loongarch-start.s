# What a program without a C library needs on LoongArch Linux.
	.globl	_start, write_line
_start:
	bl	main
	li.w	$a7, 94		# exit_group
	syscall	0

write_line:
	move	$a2, $a1
	move	$a1, $a0
	li.w	$a0, 1
	li.w	$a7, 64		# write
	syscall	0
	ret
