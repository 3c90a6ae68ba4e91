module azure-json

go 1.24

require capiwasm v0.0.0

replace capiwasm => ../../sdk/go
