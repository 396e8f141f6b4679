package sudo

import (
	"fmt"
	"regexp"
	"strings"
)

type options struct {
	user, group, folder string
	keepsEnv            bool
	login, shell        bool
	background          bool
	// It only asks about rights or a password.
	asks, lists, helps bool
	variables          []string
	command            []string
}

var longOptions = map[string]byte{
	"askpass": 'A', "background": 'b', "bell": 'B', "chdir": 'D', "group": 'g', "help": 'h', "list": 'l', "login": 'i',
	"non-interactive": 'n', "preserve-env": 'E', "prompt": 'p', "remove-timestamp": 'K', "reset-timestamp": 'k',
	"set-home": 'H', "shell": 's', "stdin": 'S', "user": 'u', "validate": 'v', "version": 'V',
}

const takesValue = "Dgpu"

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// parse reads the options of the real sudo that mean something where no password is asked for.
func parse(args []string) (o options, err error) {
	next := func() (arg string) { arg, args = args[0], args[1:]; return arg }
	take := func(letter byte, value string, given bool) error {
		if !given && strings.IndexByte(takesValue, letter) >= 0 {
			if len(args) == 0 {
				return fmt.Errorf("the option -%c needs a value", letter)
			}
			value = next()
		}
		return o.set(letter, value)
	}
	for err == nil && len(args) > 0 {
		switch arg := args[0]; {
		case arg == "--":
			o.command = args[1:]
			return o, nil
		case assignment.MatchString(arg):
			o.variables = append(o.variables, next())
		case strings.HasPrefix(arg, "--"):
			name, value, given := strings.Cut(next()[2:], "=")
			if longOptions[name] == 0 {
				return o, fmt.Errorf("the sandbox's sudo has no option --%s", name)
			}
			err = take(longOptions[name], value, given)
		case len(arg) > 1 && arg[0] == '-':
			for letters := next()[1:]; letters != "" && err == nil; letters = letters[1:] {
				err = take(letters[0], letters[1:], len(letters) > 1)
				if strings.IndexByte(takesValue, letters[0]) >= 0 {
					break
				}
			}
		default:
			o.command = args
			return o, nil
		}
	}
	return o, err
}

func (o *options) set(letter byte, value string) error {
	switch letter {
	case 'u':
		o.user = value
	case 'g':
		o.group = value
	case 'D':
		o.folder = value
	case 'E':
		o.keepsEnv = true
	case 'i':
		o.login = true
	case 's':
		o.shell = true
	case 'b':
		o.background = true
	case 'l':
		o.lists = true
	case 'h', 'V':
		o.helps = true
	case 'v', 'k', 'K':
		o.asks = true
	case 'A', 'B', 'H', 'n', 'p', 'S':
	default:
		return fmt.Errorf("the sandbox's sudo has no option -%c", letter)
	}
	return nil
}
