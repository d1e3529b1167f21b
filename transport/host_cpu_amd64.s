#include "textflag.h"

// func pause()
TEXT ·pause(SB), NOSPLIT, $0-0
	PAUSE
	RET

// func claim(addr uintptr, bytes int64)
TEXT ·claim(SB), NOSPLIT, $0-16
	MOVQ addr+0(FP), AX
	MOVQ bytes+8(FP), CX

line:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX)
	ADDQ $64, AX
	SUBQ $64, CX
	JG   line
	RET
