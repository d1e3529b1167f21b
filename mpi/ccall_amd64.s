#include "go_asm.h"
#include "textflag.h"

GLOBL ·trampolineAddr(SB), NOPTR|RODATA, $8
DATA ·trampolineAddr(SB)/8, $trampoline<>(SB)

// trampoline follows the C calling convention and takes a *cCall.
TEXT trampoline<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX // also aligns the stack
	MOVQ  DI, BX

again:
	PUSHQ (cCall_args+88)(BX)
	PUSHQ (cCall_args+80)(BX)
	PUSHQ (cCall_args+72)(BX)
	PUSHQ (cCall_args+64)(BX)
	PUSHQ (cCall_args+56)(BX)
	PUSHQ (cCall_args+48)(BX)
	MOVQ  cCall_args(BX), DI
	MOVQ  (cCall_args+8)(BX), SI
	MOVQ  (cCall_args+16)(BX), DX
	MOVQ  (cCall_args+24)(BX), CX
	MOVQ  (cCall_args+32)(BX), R8
	MOVQ  (cCall_args+40)(BX), R9
	MOVQ  cCall_fn(BX), AX
	CALL  AX
	ADJSP $-48
	TESTL AX, AX
	JNZ   done
	MOVQ  cCall_steps(BX), DI
	MOVQ  (cCall_steps+8)(BX), SI
	MOVQ  cCall_buffers(BX), DX
	MOVQ  (cCall_buffers+8)(BX), CX
	ADDQ  DI, cCall_args(BX)(DX*8)
	ADDQ  SI, cCall_args(BX)(CX*8)
	DECQ  cCall_times(BX)
	JG    again

done:
	POPQ BX
	RET
