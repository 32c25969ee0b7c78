package outferry

import (
	"fmt"
	"reflect"
)

// part is a broker library's record or a piece of one. It is read by reflection, so that no such library is
// a dependency. A part that the record lacks is not valid, and reads as empty.
type part struct{ reflect.Value }

// fields holds a record's headers as text.
type fields map[string]string

func (f fields) take(name string) string {
	value := f[name]
	delete(f, name)
	return value
}

func recordOf(record any) part {
	return part{reflect.ValueOf(record)}
}

// target follows pointers and interfaces.
func (p part) target() reflect.Value {
	v := p.Value
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

// member gives the first of the names that is an exported field, or a method that only returns a value.
func (p part) member(names ...string) part {
	v := p.target()
	if v.Kind() != reflect.Struct {
		return part{}
	}
	for _, name := range names {
		if field, found := v.Type().FieldByName(name); found {
			value, _ := v.FieldByIndexErr(field.Index) // not valid behind a nil pointer
			return part{value}
		}
		if getter := p.MethodByName(name); getter.IsValid() {
			if t := getter.Type(); t.NumIn() == 0 && t.NumOut() == 1 {
				return part{getter.Call(nil)[0]}
			}
		}
	}
	return part{}
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

func (p part) bytes() []byte {
	switch v := p.target(); {
	case !v.IsValid():
		return nil
	case isBytes(v):
		return v.Bytes()
	}
	return []byte(p.text())
}

// text gives the first of a header's several values, and prints a number.
func (p part) text() string {
	switch v := p.target(); {
	case !v.IsValid():
		return ""
	case v.Kind() == reflect.String:
		return v.String()
	case isBytes(v):
		return string(v.Bytes())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.String && v.Len() > 0:
		return v.Index(0).String()
	default:
		return fmt.Sprint(v)
	}
}

func (p part) fields() fields {
	result := fields{}
	if v := p.target(); v.Kind() == reflect.Map {
		for entry := v.MapRange(); entry.Next(); {
			result[part{entry.Key()}.text()] = part{entry.Value()}.text()
		}
	}
	return result
}
