module capiwasm

go 1.24
